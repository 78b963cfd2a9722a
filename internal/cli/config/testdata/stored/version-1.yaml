# Every key of version 1. Users have stored such files, so this one never changes.
version: 1
fail-on: high
user: agent
platform: linux/arm64
deny: [web, mcp]
protect:
  - /etc/agent/rules.json
service: [coder, reviewer]
skip-images: true
no-cache: true
baseline: schema-1.json
remove: [/opt/backup.zip]
policy:
  claude: policies/claude.json
limit:
  entries: 2000000
  file-size: 32MiB
ignore:
  - fingerprint: 0123456789abcdef0123456789abcdef
    reason: The key is a fixture.
  - rule: setuid
    path: /opt/tools/**
    reason: Reviewed; it drops its privileges at once.
    expires: 2030-01-31
