version: 2
project_name: ringonce
builds:
  - main: ./cmd/ringonce
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    ldflags: ["-s -w -X main.release=v{{.Version}}"]
    goos: [linux, darwin]
    goarch: [amd64, arm64]
    mod_timestamp: "{{.CommitTimestamp}}"
archives:
  - files: [LICENSE, README.md, CONTRIBUTING.md, docs, deploy, examples/*.yaml, examples/*.jsonl]
    wrap_in_directory: true
checksum: {name_template: checksums.txt}
changelog: {use: git}
release: {draft: true, github: {owner: ringonce, name: ringonce}}
