package store_test

import (
	"fmt"
	"time"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store/db"
	"github.com/postern/postern/internal/testenv"
)

// An erasure must see every rejection, also when there are more than one query reads.
func testEachRejection(f *fixture) {
	var rejections []model.Rejection
	var want, got []string
	for i := range 2*db.ChunkRows + 1 {
		text := fmt.Sprint("order-", i)
		rejections = append(rejections, model.Rejection{ReceivedAt: time.Unix(int64(i+1), 0), URL: "/" + text, Body: []byte(text)})
		want = append(want, "shop /"+text+" "+text)
	}
	testenv.Must(f.store.Rejections.KeepRejections(f.Context(), "shop", rejections))(f)
	testenv.Check(f, f.store.Rejections.EachRejection(f.Context(), func(r model.Rejection) {
		got = append(got, fmt.Sprintf("%s %s %s", r.Source, r.URL, r.Body))
	}))
	equal(f, "the rejections", got, want)
}
