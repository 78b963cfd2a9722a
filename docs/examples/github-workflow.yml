name: Agent image

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    permissions:
      actions: read # The upload needs it in a private repository.
      contents: read
      security-events: write
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false

      - run: docker build --tag agent:ci .

      - id: imgharden
        uses: imgharden/imgharden@main # Name your copy of the repository, and pin a commit.
        with:
          targets: docker-daemon:agent:ci
          sarif: imgharden.sarif

      # An unfinished report would close the alerts that it did not get to.
      - id: finished
        name: Drop ignored findings, since GitHub does not read suppressions
        if: ${{ !cancelled() && contains(fromJSON('["0", "1"]'), steps.imgharden.outputs.exit-code) }}
        run: jq '.runs[].results |= map(select(.suppressions == []))' imgharden.sarif >upload.sarif

      - if: ${{ !cancelled() && steps.finished.outcome == 'success' }}
        uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: upload.sarif
