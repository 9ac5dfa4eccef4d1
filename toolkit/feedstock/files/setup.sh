# conda-smithy's CI sources this script instead of its default setup.
source run_conda_forge_build_setup

# Both builders read the private channel's credentials from ~/.netrc. Tracing would print them.
set +x
if [[ -n "${CHANNEL_NETRC:-}" && -n "${CI:-}" ]]; then
  (umask 077 && printf '%s\n' "${CHANNEL_NETRC}" >>~/.netrc)
fi
if [[ -n "${CHANNEL_AWS_ACCESS_KEY_ID:-}" ]]; then
  export AWS_ACCESS_KEY_ID="${CHANNEL_AWS_ACCESS_KEY_ID}"
  export AWS_SECRET_ACCESS_KEY="${CHANNEL_AWS_SECRET_ACCESS_KEY:-}"
  export AWS_DEFAULT_REGION="${AWS_REGION:-us-east-1}" # boto3 does not read AWS_REGION
  [[ -n "${AWS_ENDPOINT_URL:-}" ]] || unset AWS_ENDPOINT_URL
fi
set -x
