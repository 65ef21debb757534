package verify_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/postern/postern/keyring"
	"github.com/postern/postern/verify"
)

const (
	callback  = `{"originalDeliveryId":"d1","type":"InvoiceSettled","invoiceId":"inv1"}`
	signature = "sha256=176c9b129c4dd96fdeec6b3f02b0077f43e382858000831bed5ff1e960f83684"
)

func ExampleVerifier_Verify() {
	btcpay, err := verify.New(verify.Config{
		Provider: "btcpay",
		Keys:     []keyring.Key{{ID: "v1", Secret: keyring.NewSecret("example secret")}},
	})
	if err != nil {
		log.Fatal(err)
	}
	request := verify.Request{Header: http.Header{"Btcpay-Sig": {signature}}, Body: []byte(callback)}
	proof, err := btcpay.Verify(context.Background(), request)
	fmt.Println(proof.Event().Type, err)

	request.Body = append(request.Body, '\n')
	_, err = btcpay.Verify(context.Background(), request)
	fmt.Println(err)
	fmt.Println(btcpay.Explain(context.Background(), request))
	// Output:
	// InvoiceSettled <nil>
	// bad_signature: the signature matches no key
	// the signature matches without the body's final newline, which was added after signing; capture and forward the body byte for byte
}

func ExampleVerifier_Middleware() {
	btcpay, err := verify.New(verify.Config{
		Provider: "btcpay",
		Keys:     []keyring.Key{{ID: "v1", Secret: keyring.NewSecret("example secret")}},
	})
	if err != nil {
		log.Fatal(err)
	}
	handler := btcpay.Middleware(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		event, _ := verify.FromContext(r.Context())
		body, _ := io.ReadAll(r.Body)
		fmt.Println(event.Object, event.Status, len(body))
	}))

	request := httptest.NewRequestWithContext(context.Background(), http.MethodPost, "/hooks/btcpay",
		strings.NewReader(callback))
	request.Header.Set("BTCPay-Sig", signature)
	handler.ServeHTTP(httptest.NewRecorder(), request)
	// Output: inv1 InvoiceSettled 70
}

// A provider without a preset takes a few lines of YAML. Sign makes requests for your own tests.
func ExampleVerifier_Sign() {
	processor, err := verify.New(verify.Config{
		Scheme: `
algorithm: hmac-sha256
signed: "v1:{timestamp}:{body}"
signature: {header: X-Sig, prefix: "v1=", encoding: hex}
timestamp: {header: X-Time, format: unix}
event_id: [payment.id, payment.status]`,
		Keys: []keyring.Key{{ID: "v1", Secret: keyring.NewSecret("example secret")}},
	})
	if err != nil {
		log.Fatal(err)
	}
	request, err := processor.Sign(verify.Request{Body: []byte(`{"payment":{"id":42,"status":"paid"}}`)})
	if err != nil {
		log.Fatal(err)
	}
	proof, err := processor.Verify(context.Background(), request)
	fmt.Println(proof.Event().ID, err)
	// Output: 42:paid <nil>
}
