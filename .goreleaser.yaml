version: 2
project_name: tenon

builds:
  - &build
    id: tenon
    main: ./cmd/tenon
    binary: tenon
    env: [CGO_ENABLED=0]
    flags: [-trimpath, -buildvcs=true]
    ldflags: [-s -w]
    mod_timestamp: "{{ .CommitTimestamp }}"
    targets: [linux_amd64, linux_arm64, darwin_arm64, windows_amd64]
  - { <<: *build, id: cpu, main: ./cmd/tenon-backend-cpu, binary: tenon-backend-cpu }
  - { <<: *build, id: nvidia, main: ./cmd/tenon-backend-nvidia, binary: tenon-backend-nvidia }
  - { <<: *build, id: rocm, main: ./cmd/tenon-backend-rocm, binary: tenon-backend-rocm }

archives:
  - formats: [tar.gz]
    format_overrides:
      - goos: windows
        formats: [zip]
    wrap_in_directory: true
    files: [LICENSE, README.md, docs/*]

checksum:
  name_template: checksums.txt
