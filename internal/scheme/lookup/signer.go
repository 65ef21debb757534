package lookup

import (
	"crypto/hmac"
	"crypto/md5" //nolint:gosec // Cryptomus prescribes it.
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A signer adds one provider's signature to a request. Key names the setting that it signs with.
type signer struct {
	name, key string
	sign      func(m *message, key string)
}

func signers() []signer {
	return []signer{
		{"binance-pay", placeSecret, signBinancePay},
		{"coinpayments", placeSecret, signCoinPayments},
		{"cryptomus", placeKey, signCryptomus},
		{"tbank", placeKey, signTBank},
	}
}

// SignerNames lists the names that signer takes.
func SignerNames() (names []string) {
	for _, s := range signers() {
		names = append(names, s.name)
	}
	return names
}

func findSigner(name string) *signer { return &signers()[slices.Index(SignerNames(), name)] }

func hmacSHA512(key string, text []byte) string {
	mac := hmac.New(sha512.New, []byte(key))
	mac.Write(text)
	return hex.EncodeToString(mac.Sum(nil))
}

func signBinancePay(m *message, key string) {
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	nonce := make([]byte, 32)
	for i := range nonce {
		nonce[i] = letters[rand.IntN(len(letters))]
	}
	now := strconv.FormatInt(time.Now().UnixMilli(), 10)
	signed := now + "\n" + string(nonce) + "\n" + string(m.body()) + "\n"
	m.header.Set("BinancePay-Timestamp", now)
	m.header.Set("BinancePay-Nonce", string(nonce))
	m.header.Set("BinancePay-Signature", strings.ToUpper(hmacSHA512(key, []byte(signed))))
}

func signCoinPayments(m *message, key string) { m.header.Set("HMAC", hmacSHA512(key, m.body())) }

func signCryptomus(m *message, key string) {
	sum := md5.Sum([]byte(base64.StdEncoding.EncodeToString(m.body()) + key)) //nolint:gosec // Cryptomus prescribes it.
	m.header.Set("sign", hex.EncodeToString(sum[:]))
}

func signTBank(m *message, key string) {
	signed := maps.Clone(m.fields)
	signed["Password"] = key
	h := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(signed)) {
		h.Write([]byte(signed[name]))
	}
	m.fields["Token"] = hex.EncodeToString(h.Sum(nil))
}
