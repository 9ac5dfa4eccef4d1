"""Mocks of the hosted services. Each rejects a wrong path, method, header or field.

Quetz's follows its server's routes. Anaconda's and Cloudsmith's follow their vendors' clients, and
prefix.dev's follows rattler-build. Artifactory's is its deploy call, a PUT to the file's path.
"""

import base64
import email
import hashlib
import json
import re
from urllib.parse import parse_qs, urlsplit

from helpers.http_servers import SECRET
from helpers.sample_channels import compute_sha256

BASIC_AUTHORIZATION = "Basic " + base64.b64encode(f"token:{SECRET}".encode()).decode()
_FILE_PATTERN = r"(?P<file_name>[\w.-]+\.conda)"


class _InvalidRequestError(Exception):
    """Its arguments are the status and the reason."""


def _require_condition(condition, reason, status=400):
    if not condition:
        raise _InvalidRequestError(status, reason)


def _parse_json_body(request, required_keys, optional_keys=()):
    _require_condition(request.headers.get_content_type() == "application/json", "expected JSON")
    fields = json.loads(request.body)
    has_valid_keys = {*required_keys} <= fields.keys() <= {*required_keys, *optional_keys}
    _require_condition(has_valid_keys, f"wrong fields {sorted(fields)}")
    return fields


def _parse_form_body(request, expected_names):
    is_form = request.headers.get_content_type() == "multipart/form-data"
    _require_condition(is_form, "expected a form")
    header = f"Content-Type: {request.headers['Content-Type']}\r\n\r\n".encode()
    parts = email.message_from_bytes(header + request.body).get_payload()
    parts_by_name = {part.get_param("name", header="Content-Disposition"): part for part in parts}
    _require_condition(parts_by_name.keys() == expected_names, "wrong form parts")
    return parts_by_name


def _validate_query(request, expected_query):
    _require_condition(parse_qs(urlsplit(request.path).query) == expected_query, "wrong query")


class MockService:
    """A private channel, as a request handler for `serve_responses`."""

    target_path = read_path = "team"
    auth_header = "Authorization", f"Bearer {SECRET}"
    routes = ()  # each is a path pattern, an HTTP method and the name of a handler
    conflict_status = 409

    def __init__(self):
        self.files = {}  # the content of each uploaded file, by name
        self.requests = []  # the request line and headers of each
        self.rejected_requests = []
        self.is_indexed = True
        # These apply to every API request.
        self.forced_status = None
        self.redirect_url = None
        self.upload_redirect = None  # the status and base URL for requests other than GET

    def __call__(self, request):
        self.requests.append(f"{request.requestline}\n{request.headers}")
        path = urlsplit(request.path).path
        if "repodata" in path:
            return self._serve_index(request, path)
        if self.redirect_url:
            return 302, {"Location": self.redirect_url}, b""
        if self.upload_redirect and request.command != "GET" and not path.startswith("/moved/"):
            status, base_url = self.upload_redirect
            return status, {"Location": f"{base_url}{path}?{urlsplit(request.path).query}"}, b""
        path = path.removeprefix("/moved")
        if self.forced_status:
            return self.forced_status, {}, f"rejected {request.headers}".encode()
        try:
            status, body = self._dispatch(request, path)
        except _InvalidRequestError as error:
            status, body = error.args[0], {"error": error.args[1]}
            self.rejected_requests.append((request.command, path, *error.args))
        return status, {"Content-Type": "application/json"}, json.dumps(body).encode()

    def _dispatch(self, request, path):
        for pattern, method, handler_name in self.routes:
            if (match := re.fullmatch(pattern, path)) and method == request.command:
                has_key = request.headers[self.auth_header[0]] == self.auth_header[1]
                _require_condition(has_key != (path == "/storage"), "only the API takes a key", 401)
                return getattr(self, handler_name)(request, **match.groupdict())
        has_route = any(re.fullmatch(route[0], path) for route in self.routes)
        _require_condition(has_route, "no such path", 404)
        raise _InvalidRequestError(405, "wrong method")

    def _serve_index(self, request, path):
        if not path.removeprefix(f"/t/{SECRET}").startswith(f"/{self.read_path}/"):
            return 404, {}, b""
        has_header = request.headers["Authorization"] in (f"Bearer {SECRET}", BASIC_AUTHORIZATION)
        if not (has_header or path.startswith(f"/t/{SECRET}/")):
            return 401, {}, b""
        if not path.endswith("/linux-64/repodata.json"):
            return 404, {}, b""
        entries = {name: {"sha256": compute_sha256(data)} for name, data in self.files.items()}
        return 200, {}, json.dumps({"packages.conda": entries if self.is_indexed else {}}).encode()

    def _add_file(self, file_name, data):
        _require_condition(file_name not in self.files, "it already exists", self.conflict_status)
        self.files[file_name] = data
        return 201, {"slug": "a", "slug_perm": "a"}


class MockPrefix(MockService):
    routes = (("/api/v1/upload/team", "POST", "upload"),)

    def upload(self, request):
        part = _parse_form_body(request, {"file"})["file"]
        data = part.get_payload(decode=True)
        _require_condition(part["X-File-SHA256"] == compute_sha256(data), "wrong hash")
        return self._add_file(part["X-File-Name"], data)


class MockQuetz(MockService):
    read_path = "get/team"
    auth_header = "X-API-Key", SECRET
    routes = ((f"/api/channels/team/upload/{_FILE_PATTERN}", "POST", "upload"),)

    def upload(self, request, file_name):
        _validate_query(request, {"sha256": [compute_sha256(request.body)], "force": ["false"]})
        return self._add_file(file_name, request.body)


class MockArtifactory(MockService):
    target_path = read_path = "artifactory/api/conda/team"
    routes = ((f"/artifactory/team/linux-64/{_FILE_PATTERN}", "PUT", "upload"),)

    def upload(self, request, file_name):
        return self._add_file(file_name, request.body)


class MockAnaconda(MockService):
    auth_header = "Authorization", f"token {SECRET}"
    routes = (
        (r"/package/team/\w+|/release/team/\w+/[\d.]+", "GET", "get_resource"),
        (r"/package/team/\w+", "POST", "create_package"),
        (r"/release/team/\w+/[\d.]+", "POST", "create_release"),
        (rf"/stage/team/\w+/[\d.]+/linux-64/{_FILE_PATTERN}", "POST", "stage"),
        ("/storage", "POST", "store"),
        (rf"/commit/team/\w+/[\d.]+/linux-64/{_FILE_PATTERN}", "POST", "commit"),
    )

    def get_resource(self, request):
        return 404, {}

    def create_package(self, request):
        _parse_json_body(request, ["public", "public_attrs"], ["publish"])
        return 200, {}

    def create_release(self, request):
        _parse_json_body(request, ["requirements", "announce", "description"], ["license"])
        return 200, {}

    def stage(self, request, file_name):
        required_keys = "distribution_type", "attrs", "channels", "sha256"
        self._fields = _parse_json_body(request, required_keys, ["description", "dependencies"])
        _require_condition(self._fields["distribution_type"] == "conda", "wrong distribution_type")
        _require_condition(file_name not in self.files, "it already exists", 409)
        storage_url = f"http://{request.headers['Host']}/storage"
        return 200, {"post_url": storage_url, "form_data": {"key": "k"}, "dist_id": "7"}

    def store(self, request):
        parts = _parse_form_body(request, {"key", "Content-Length", "Content-MD5", "file"})
        self._data = parts["file"].get_payload(decode=True)
        _require_condition(compute_sha256(self._data) == self._fields["sha256"], "wrong hash")
        return 201, {}

    def commit(self, request, file_name):
        fields = _parse_json_body(request, ["dist_id"])
        _require_condition(fields == {"dist_id": "7"}, "wrong dist_id")
        return self._add_file(file_name, self._data)


class MockCloudsmith(MockService):
    target_path, read_path = "v1/team/repo", "team/repo"
    auth_header = "X-Api-Key", SECRET
    conflict_status = 400
    routes = (
        ("/v1/files/team/repo/", "POST", "start_upload"),
        ("/storage", "POST", "store"),
        ("/parts", "PUT", "store_part"),
        ("/v1/files/team/repo/7/complete/", "POST", "complete_upload"),
        ("/v1/packages/team/repo/upload/conda/", "POST", "create_package"),
    )

    def __init__(self):
        super().__init__()
        self.parts = []  # of a multipart upload
        self.parts_url = None

    def start_upload(self, request):
        self._fields = _parse_json_body(request, ["filename", "md5_checksum"], ["method"])
        if self._fields.get("method") == "put_parts":
            return 202, {"identifier": "7", "upload_url": self.parts_url, "upload_fields": None}
        storage_url = f"http://{request.headers['Host']}/storage"
        return 202, {"identifier": "7", "upload_url": storage_url, "upload_fields": {"key": "k"}}

    def store(self, request):
        parts = _parse_form_body(request, {"key", "file"})
        self._accept_data(parts["file"].get_payload(decode=True))
        return 201, {}

    def store_part(self, request):
        _validate_query(request, {"upload_id": ["7"], "part_number": [str(len(self.parts) + 1)]})
        self.parts.append(request.body)
        return 200, {}

    def complete_upload(self, request):
        fields = _parse_json_body(request, ["upload_id", "complete"])
        _require_condition(fields["complete"], "expected complete")
        self._accept_data(b"".join(self.parts))
        return 200, {}

    def create_package(self, request):
        fields = _parse_json_body(request, ["package_file"], ["tags"])
        _require_condition(fields["package_file"] == "7", "wrong package_file")
        return self._add_file(self._fields["filename"], self._data)

    def _accept_data(self, data):
        is_valid = hashlib.md5(data).hexdigest() == self._fields["md5_checksum"]
        _require_condition(is_valid, "wrong hash")
        self._data = data


MOCK_SERVICES = {
    "prefix": MockPrefix,
    "quetz": MockQuetz,
    "artifactory": MockArtifactory,
    "anaconda": MockAnaconda,
    "cloudsmith": MockCloudsmith,
}
