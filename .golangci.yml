version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - durationcheck
    - errchkjson
    - errorlint
    - exhaustive
    - gocritic
    - gosec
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
