like: cryptomus
