# syntax=docker/sandbox-kit:3
schemaVersion: "3"
kind: mixin
displayName: imgharden
description: Takes away the agent's ways to root, and closes its managed policy. List it last.
sourceUrl: https://github.com/imgharden/imgharden
licenses: [Apache-2.0]

args:
  deny:
    default: sudo
    pattern: '^[A-Za-z_]+(,[A-Za-z_]+)*$'
    description: What the agent must not have, as for --deny

capabilities:
  - type: com.docker.sandbox/lifecycle@1
    config:
      install:
        # The workspace is the agent's, so no config is read from it.
        - command:
            - /usr/local/sbin/imgharden
            - fix
            - --write
            - --this-machine-is-the-sandbox
            - --config=/dev/null
            - --user=agent
            - --deny=${{ kit.args.deny }}
            - rootfs:/
          user: "0"
          description: Harden the sandbox before the agent starts
