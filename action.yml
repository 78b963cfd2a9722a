name: imgharden
description: Check that a coding agent cannot become root in its image, change its policy or read a secret
branding:
  icon: shield
  color: blue

inputs:
  targets:
    description: Images, directories, Dockerfiles, compose files, devcontainer.json files or Kubernetes manifests, one on each line
    required: true
  fail-on:
    description: The lowest severity that fails the step (critical, high, medium or low)
  user:
    description: The agent's account
  deny:
    description: What the agent must not have, separated by commas
  platform:
    description: The one platform to check
  config:
    description: The file of settings and ignores
  baseline:
    description: A JSON report whose findings do not fail the step
  sarif:
    description: The file to write a SARIF report to
  args:
    description: More arguments for imgharden check, one on each line

outputs:
  exit-code:
    description: 0 if the check passed, 1 for findings, 2 if it could not finish
    value: ${{ steps.check.outputs.exit-code }}
  executable:
    description: The path of imgharden, for later steps
    value: ${{ steps.build.outputs.executable }}

# No script holds an expression: a value from outside reaches the shell only through env.
runs:
  using: composite
  steps:
    - id: go
      name: Look for Go
      shell: bash
      run: command -v go || echo missing=true >>"$GITHUB_OUTPUT"

    # Only then, since it would replace the version that the job's own steps use.
    - if: steps.go.outputs.missing
      uses: actions/setup-go@v5
      with:
        go-version: stable
        cache: false

    - id: build
      name: Build imgharden
      shell: bash
      run: |
        unset GOOS GOARCH GOFLAGS
        executable=$RUNNER_TEMP/imgharden$(go env GOEXE)
        GOTOOLCHAIN=auto GOWORK=off \
          go -C "$GITHUB_ACTION_PATH" build -buildvcs=false -o "$executable" ./cmd/imgharden
        echo "executable=$executable" >>"$GITHUB_OUTPUT"

    - id: check
      name: Check
      shell: bash
      env:
        EXECUTABLE: ${{ steps.build.outputs.executable }}
        INPUT_TARGETS: ${{ inputs.targets }}
        INPUT_FAIL_ON: ${{ inputs.fail-on }}
        INPUT_USER: ${{ inputs.user }}
        INPUT_DENY: ${{ inputs.deny }}
        INPUT_PLATFORM: ${{ inputs.platform }}
        INPUT_CONFIG: ${{ inputs.config }}
        INPUT_BASELINE: ${{ inputs.baseline }}
        INPUT_SARIF: ${{ inputs.sarif }}
        INPUT_ARGS: ${{ inputs.args }}
      run: |
        finish() {
          echo "exit-code=$1" >>"$GITHUB_OUTPUT"
          exit "$1"
        }
        lines() { printf '%s\n' "$1" | sed 's/^[[:space:]]*//; s/[[:space:]]*$//; /^$/d'; }
        option() { [ -z "$2" ] || arguments+=("$1$2"); }

        summary=$(mktemp "$RUNNER_TEMP/imgharden.XXXXXX")
        arguments=(check "--report=markdown=$summary")
        option --fail-on= "$INPUT_FAIL_ON"
        option --user= "$INPUT_USER"
        option --deny= "$INPUT_DENY"
        option --platform= "$INPUT_PLATFORM"
        option --config= "$INPUT_CONFIG"
        option --baseline= "$INPUT_BASELINE"
        option --report=sarif= "$INPUT_SARIF"
        while IFS= read -r target; do
          if [[ $target == -* ]]; then # Such a target could be --help, which passes.
            echo "::error::A target cannot start with a dash: put ./ before a path, and flags in args."
            finish 2
          fi
          arguments+=("$target")
        done < <(lines "$INPUT_TARGETS")
        while IFS= read -r argument; do
          arguments+=("$argument")
        done < <(lines "$INPUT_ARGS")

        # The report quotes the image, whose text must not command the runner.
        resume=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
        echo "::stop-commands::$resume"
        code=0
        "$EXECUTABLE" "${arguments[@]}" 2>&1 </dev/null || code=$?
        printf '\n::%s::\n' "$resume"
        cat "$summary" >>"$GITHUB_STEP_SUMMARY"
        finish "$code"
