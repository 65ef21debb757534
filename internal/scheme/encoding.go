package scheme

import (
	"encoding/base64"
	"encoding/hex"
)

// An encoding turns a signature into text.
type encoding string

const (
	encodingHex       encoding = "hex"
	encodingBase64    encoding = "base64"
	encodingBase64URL encoding = "base64url"
)

func encodingNames() []string {
	return []string{string(encodingHex), string(encodingBase64), string(encodingBase64URL)}
}

func (e encoding) base64(text string) *base64.Encoding {
	padded := len(text)%4 == 0
	switch {
	case e == encodingBase64URL && padded:
		return base64.URLEncoding
	case e == encodingBase64URL:
		return base64.RawURLEncoding
	case padded:
		return base64.StdEncoding
	default:
		return base64.RawStdEncoding
	}
}

func (e encoding) appendDecoded(to []byte, text string) ([]byte, error) {
	if e == encodingHex {
		return hex.AppendDecode(to, []byte(text))
	}
	return e.base64(text).AppendDecode(to, []byte(text))
}

func (e encoding) encode(signature []byte) string {
	switch e {
	case encodingBase64:
		return base64.StdEncoding.EncodeToString(signature)
	case encodingBase64URL:
		return base64.RawURLEncoding.EncodeToString(signature)
	default:
		return hex.EncodeToString(signature)
	}
}
