package antireplay_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/postern/postern/antireplay"
	"github.com/postern/postern/keyring"
)

func Example() {
	key := keyring.Key{ID: "billing-1", Secret: keyring.NewSecret("read this from the environment")}

	// The server.
	store, err := antireplay.NewMemory(antireplay.MemoryConfig{})
	if err != nil {
		log.Fatal(err)
	}
	guard, err := antireplay.New(antireplay.Config{
		Audience: "payouts",
		Clients:  map[string][]keyring.Key{"billing": {key}},
		Store:    store,
	})
	if err != nil {
		log.Fatal(err)
	}
	server := httptest.NewServer(guard.Middleware(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		fmt.Println("a payout for", antireplay.Client(r.Context()))
	})))

	// The client.
	transport, err := antireplay.NewTransport(antireplay.Signer{Audience: "payouts", Key: key}, nil)
	if err != nil {
		log.Fatal(err)
	}
	body := strings.NewReader(`{"amount":"25.50"}`)
	request, _ := http.NewRequestWithContext(context.Background(), http.MethodPost, server.URL+"/payouts", body)
	response, err := (&http.Client{Transport: transport}).Do(request)
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()
	defer response.Body.Close()
	fmt.Println(response.Status)
	// Output:
	// a payout for billing
	// 200 OK
}
