version: 2
project_name: imgharden

before:
  hooks:
    - mkdir -p completions
    - sh -ec 'for shell in bash zsh fish powershell; do go run ./cmd/imgharden completion "$shell" >"completions/imgharden.$shell"; done'
    - mv completions/imgharden.powershell completions/imgharden.ps1

builds:
  - main: ./cmd/imgharden
    env: [CGO_ENABLED=0]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ["-s -w -X main.version=v{{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - formats: [tar.gz]
    format_overrides:
      - goos: windows
        formats: [zip]
    files: [LICENSE, README.md, completions/*, docs, integrations]

nfpms:
  - formats: [deb, rpm, apk]
    description: Lint and harden container images for coding agents
    homepage: https://github.com/imgharden/imgharden
    maintainer: The imgharden project
    license: Apache-2.0
    section: utils
    mtime: "{{ .CommitDate }}"
    recommends: [ca-certificates]
    contents:
      - src: LICENSE
        dst: /usr/share/doc/imgharden/copyright
      - src: completions/imgharden.bash
        dst: /usr/share/bash-completion/completions/imgharden
      - src: completions/imgharden.fish
        dst: /usr/share/fish/vendor_completions.d/imgharden.fish
      - src: completions/imgharden.zsh
        dst: /usr/share/zsh/vendor-completions/_imgharden
        packager: deb
      - src: completions/imgharden.zsh
        dst: /usr/share/zsh/site-functions/_imgharden
        packager: rpm
      - src: completions/imgharden.zsh
        dst: /usr/share/zsh/site-functions/_imgharden
        packager: apk

dockers:
  - goarch: amd64
    image_templates: ["ghcr.io/imgharden/imgharden:{{ .Version }}-amd64"]
    dockerfile: release.Dockerfile
    use: buildx
    build_flag_templates: [--pull, --platform=linux/amd64, --provenance=false]
    extra_files: [LICENSE]
  - goarch: arm64
    image_templates: ["ghcr.io/imgharden/imgharden:{{ .Version }}-arm64"]
    dockerfile: release.Dockerfile
    use: buildx
    build_flag_templates: [--pull, --platform=linux/arm64, --provenance=false]
    extra_files: [LICENSE]

docker_manifests:
  - name_template: "ghcr.io/imgharden/imgharden:{{ .Version }}"
    image_templates:
      - "ghcr.io/imgharden/imgharden:{{ .Version }}-amd64"
      - "ghcr.io/imgharden/imgharden:{{ .Version }}-arm64"

checksum:
  name_template: checksums.txt

release:
  draft: true
  github:
    owner: imgharden
    name: imgharden
