version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errchkjson
    - errorlint
    - exhaustive
    - gocritic
    - gosec
    - lll
    - misspell
    - modernize
    - nilerr
    - noctx
    - nolintlint
    - revive
    - rowserrcheck
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
  settings:
    # Imports point down, towards model. CONTRIBUTING.md has the map.
    depguard:
      rules:
        model:
          list-mode: lax
          files:
            - "**/internal/model/*.go"
            - "!$test"
          allow:
            - github.com/postern/postern/inbox$
            - github.com/postern/postern/internal/payment
          deny:
            - {pkg: github.com/postern/postern, desc: model is the lowest package}
            - {pkg: database/sql, desc: model is the lowest package}
        payment:
          list-mode: lax
          files:
            - "**/internal/payment/*.go"
            - "!$test"
          allow:
            - github.com/postern/postern/inbox$
          deny:
            - {pkg: github.com/postern/postern, desc: payment does no I/O}
            - {pkg: os, desc: payment does no I/O}
            - {pkg: net, desc: payment does no I/O}
        scheme:
          list-mode: lax
          files:
            - "**/internal/scheme/*.go"
            - "**/internal/scheme/**/*.go"
            - "!$test"
          allow:
            - github.com/postern/postern/keyring
            - github.com/postern/postern/verify/presets
            - github.com/postern/postern/internal/scheme
            - github.com/postern/postern/internal/wildcard
            - github.com/postern/postern/internal/yamlread
            - github.com/postern/postern/internal/payment
          deny:
            - {pkg: github.com/postern/postern, desc: scheme does no I/O}
            - {pkg: os, desc: scheme does no I/O}
            - {pkg: net$, desc: scheme does no I/O}
        standalone:
          list-mode: lax
          files:
            - "**/verify/*.go"
            - "**/antireplay/*.go"
            - "**/keyring/*.go"
            - "**/internal/httpx/*.go"
            - "!$test"
          allow:
            - github.com/postern/postern/keyring
            - github.com/postern/postern/internal/guardprobe
            - github.com/postern/postern/internal/httpsig
            - github.com/postern/postern/internal/httpx$
            - github.com/postern/postern/internal/httpx/body
            - github.com/postern/postern/internal/httpx/httponce
            - github.com/postern/postern/internal/scheme
          deny:
            - {pkg: github.com/postern/postern, desc: these link no driver or broker or exporter}
        spec:
          list-mode: lax
          files:
            - "**/internal/spec/*.go"
            - "!$test"
          allow:
            - github.com/postern/postern/antireplay$
            - github.com/postern/postern/inbox$
            - github.com/postern/postern/keyring
            - github.com/postern/postern/internal/httpsig
            - github.com/postern/postern/internal/model
            - github.com/postern/postern/internal/name
            - github.com/postern/postern/internal/scheme
            - github.com/postern/postern/internal/signing
            - github.com/postern/postern/internal/wildcard
            - github.com/postern/postern/internal/yamlread
            - github.com/postern/postern/internal/payment
          deny:
            - {pkg: github.com/postern/postern, desc: spec only describes a gateway}
        config:
          list-mode: lax
          files:
            - "**/internal/config/*.go"
            - "!$test"
          allow:
            - github.com/postern/postern/antireplay$
            - github.com/postern/postern/keyring
            - github.com/postern/postern/internal/certcache
            - github.com/postern/postern/internal/httpx/httpclient
            - github.com/postern/postern/internal/model
            - github.com/postern/postern/internal/name
            - github.com/postern/postern/internal/pgurl
            - github.com/postern/postern/internal/redisurl
            - github.com/postern/postern/internal/scheme
            - github.com/postern/postern/internal/signing
            - github.com/postern/postern/internal/spec
            - github.com/postern/postern/internal/yamlread
            - github.com/postern/postern/internal/payment
          deny:
            - {pkg: github.com/postern/postern, desc: config only turns YAML into spec}
        transactions:
          list-mode: lax
          files:
            - "**/internal/store/db/*.go"
            - "!$test"
          allow:
            - github.com/postern/postern/internal/model
            - github.com/postern/postern/internal/store/codec
          deny:
            - {pkg: github.com/postern/postern, desc: db is below the parts of the store}
        store:
          list-mode: lax
          files:
            - "**/internal/store/*.go"
            - "**/internal/store/**/*.go"
            - "**/inbox/**/*.go"
            - "!$test"
          allow:
            - github.com/postern/postern/antireplay$
            - github.com/postern/postern/inbox$
            - github.com/postern/postern/internal/job
            - github.com/postern/postern/internal/model
            - github.com/postern/postern/internal/name
            - github.com/postern/postern/internal/pgurl
            - github.com/postern/postern/internal/progress
            - github.com/postern/postern/internal/scheme$
            - github.com/postern/postern/internal/store
            - github.com/postern/postern/internal/wildcard
            - github.com/postern/postern/internal/payment
          deny:
            - {pkg: github.com/postern/postern, desc: the store is below the code that uses it}
        store-users:
          list-mode: lax
          files:
            - $all
            - "!**/internal/store/**"
            - "!**/inbox/**"
            - "!**/internal/engine/*.go"
            - "!**/internal/server/*.go"
            - "!**/internal/cli/*.go"
            - "!**/posterntest/*.go"
            - "!**/internal/testenv/**"
            - "!$test"
          deny:
            - {pkg: github.com/postern/postern/internal/store, desc: declare the methods that you need}
        parts:
          list-mode: lax
          files:
            - "**/internal/**"
            - "!**/internal/admin/**"
            - "!**/internal/engine/*.go"
            - "!**/internal/server/*.go"
            - "!**/internal/cli/*.go"
            - "!**/internal/testenv/**"
            - "!$test"
          allow:
            - github.com/postern/postern/internal/admin/api
          deny:
            - {pkg: github.com/postern/postern/internal/admin, desc: a part does not know what assembles it}
            - {pkg: github.com/postern/postern/internal/engine, desc: a part does not know what assembles it}
            - {pkg: github.com/postern/postern/internal/server, desc: a part does not know what assembles it}
            - {pkg: github.com/postern/postern/internal/config, desc: a part does not know what assembles it}
            - {pkg: github.com/postern/postern/inbox/sqlite, desc: a part does not know what assembles it}
            - {pkg: github.com/postern/postern/inbox/postgres, desc: a part does not know what assembles it}
        wire-types:
          list-mode: lax
          files:
            - "**/internal/admin/api/*.go"
            - "**/internal/admin/client/*.go"
            - "!$test"
          allow:
            - github.com/postern/postern/internal/admin/api
          deny:
            - {pkg: github.com/postern/postern/internal/admin, desc: api and client hold no handler}
        engine:
          list-mode: lax
          files:
            - "**/internal/engine/*.go"
            - "**/internal/admin/**"
            - "!$test"
          deny:
            - {pkg: github.com/postern/postern/internal/server, desc: only the binary has this}
            - {pkg: github.com/postern/postern/internal/config, desc: only the binary has this}
            - {pkg: github.com/postern/postern/internal/delivery/senders, desc: only the binary has this}
            - {pkg: github.com/postern/postern/internal/telemetry/otlp, desc: only the binary has this}
            - {pkg: github.com/postern/postern/inbox/sqlite, desc: only the binary has this}
            - {pkg: github.com/postern/postern/inbox/postgres, desc: only the binary has this}
        top:
          list-mode: lax
          files:
            - "**/internal/**"
            - "!$test"
          deny:
            - {pkg: github.com/postern/postern$, desc: only programs import this}
            - {pkg: github.com/postern/postern/internal/cli, desc: only programs import this}
    errcheck:
      exclude-functions:
        # Printing to a terminal, and closing what was only read.
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
        - (io.ReadCloser).Close
        - (io.Closer).Close
        - (*database/sql.Rows).Close
    exhaustive:
      default-signifies-exhaustive: true
    gosec:
      excludes:
        - G115 # Conversions of lengths and of values whose range is checked.
        - G304 # The operator names the files that are read.
        - G404 # Jitter and trace ids need no secrecy.
    lll:
      line-length: 140
      tab-width: 4
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    rules:
      - path: _test\.go$
        text: G101 # Tests make up their secrets.
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
