# Opens a pull request for each new oneDNN 3.x release. Copy it to a feedstock's
# .github/workflows/, and add it with `git add --force`: the feedstock's .gitignore matches it.
#
# Variables:
#   TOOLKIT     the URL from which pip installs onednn-toolkit, such as git+https://...
#   BUMP_FORK   OWNER/NAME of the fork that gets the branch. conda-forge uploads from every branch
#               of a feedstock itself, so a branch there would be released before review. It is
#               optional if conda-forge.yml has `upload_on_branch: main`, as in a private feedstock.
# Secret:
#   BUMP_TOKEN  needs write access to the fork's contents and workflows, and to this repository's
#               pull requests. The default GITHUB_TOKEN can neither push a rerendered workflow nor
#               start CI on a pull request.
name: Bump oneDNN

on:
  schedule:
    - cron: "17 5 * * 1"
  workflow_dispatch:
    inputs:
      onednn:
        description: The oneDNN release; empty for upstream's newest
        type: string

permissions:
  contents: read

concurrency:
  group: bump

jobs:
  bump:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0 # a fork that is behind needs the intermediate commits
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install the toolkit
        env:
          TOOLKIT: ${{ vars.TOOLKIT }}
        run: pip install "onednn-toolkit @ ${TOOLKIT:?set the repository variable TOOLKIT}"
      - name: Find the release
        id: release
        env:
          GH_TOKEN: ${{ github.token }}
          REQUESTED_VERSION: ${{ inputs.onednn }}
        # The highest version, not the last published: older series get patch releases too.
        run: |
          tags=$(gh release list --repo uxlfoundation/oneDNN --exclude-drafts \
            --exclude-pre-releases --json tagName --jq '.[].tagName')
          tag=${REQUESTED_VERSION:-$(grep -E '^v3(\.[0-9]+)+$' <<<"$tags" |
            sort --version-sort | tail -n 1)}
          echo "version=${tag#v}" >>"$GITHUB_OUTPUT"
      - name: Bump
        id: bump
        env:
          VERSION: ${{ steps.release.outputs.version }}
        run: |
          git config user.name "github-actions[bot]"
          git config user.email "41898282+github-actions[bot]@users.noreply.github.com"
          toolkit feedstock bump . --onednn "$VERSION" --commit
          if [ "$(git rev-parse HEAD)" != "$GITHUB_SHA" ]; then
            echo "changed=true" >>"$GITHUB_OUTPUT"
          fi
      - name: Open a pull request
        if: steps.bump.outputs.changed
        env:
          GH_TOKEN: ${{ secrets.BUMP_TOKEN }}
          BRANCH: onednn-${{ steps.release.outputs.version }}
          FORK: ${{ vars.BUMP_FORK || github.repository }}
        run: |
          if [ "${FORK,,}" = "${GITHUB_REPOSITORY,,}" ] &&
            ! grep -Eq "^upload_on_branch: *[\"']?(main|master)\b" conda-forge.yml; then
            echo "::error::A branch here would be uploaded before review. Set BUMP_FORK to a fork."
            exit 1
          fi
          gh auth setup-git
          git remote add fork "$GITHUB_SERVER_URL/$FORK"
          existing=$(git ls-remote --heads fork "$BRANCH")
          if [ -z "$existing" ]; then
            git push fork "HEAD:refs/heads/$BRANCH"
            gh pr create --repo "$GITHUB_REPOSITORY" --base "$GITHUB_REF_NAME" \
              --head "${FORK%%/*}:$BRANCH" --title "$(git log -1 --format=%s)" \
              --body "Made with \`toolkit feedstock bump\`."
          fi
