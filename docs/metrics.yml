# Copy this to .github/workflows/ in a workspace. It posts DVC's metrics diff on each pull request.
# It trains nothing: the author runs `dvc repro` and `dvc push`, and commits dvc.lock.
name: Metrics

on: pull_request

permissions:
  contents: read
  pull-requests: write

concurrency:
  group: metrics-${{ github.ref }}
  cancel-in-progress: true

jobs:
  diff:
    # A fork's pull request gets no secrets, and cannot be commented on.
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    timeout-minutes: 10
    env:
      BASE: ${{ github.event.pull_request.base.sha }}
      DVC_NO_ANALYTICS: "1"
    steps:
      - uses: actions/checkout@v5
        with:
          ref: ${{ github.event.pull_request.head.sha }}
          fetch-depth: 0
          persist-credentials: false

      - name: Install DVC
        run: pipx install 'dvc[s3]>=3.68,<4'

      - name: Compare
        shell: bash
        env: # a key that can only read the DVC remote
          AWS_ACCESS_KEY_ID: ${{ secrets.AWS_ACCESS_KEY_ID }}
          AWS_SECRET_ACCESS_KEY: ${{ secrets.AWS_SECRET_ACCESS_KEY }}
        run: |
          start=$(git merge-base "$BASE" HEAD)
          {
            if git diff --quiet "$start" HEAD -- dvc.lock; then
              echo "dvc.lock has not changed: no run of this pull request has been committed."
            fi
            dvc params diff "$start" HEAD
            echo
            dvc metrics diff --precision 3 "$start" HEAD 2>&1
          } | tr -d '\r' > "$RUNNER_TEMP/diff.txt"
          if grep --quiet "^DVC failed to load.*HEAD" "$RUNNER_TEMP/diff.txt"; then
            echo "This branch's metrics are not in the remote, or it cannot be read. Run: dvc push"
            exit 1
          fi
          # Indented as code, so that no name in your data is read as Markdown, HTML or a mention.
          awk '(size += length + 5) > 60000 { print "    (cut)"; exit } { print "    " $0 }' \
            "$RUNNER_TEMP/diff.txt" > "$RUNNER_TEMP/comment.md"

      - name: Comment
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: gh pr comment "$NUMBER" --body-file "$RUNNER_TEMP/comment.md" --edit-last --create-if-none
