"""The upload requests of each service. `channel` is the target's path after the API's base URL."""

import base64
from urllib.parse import urlencode

from toolkit.artifacts import CondaPackage
from toolkit.channel.local_files import PackageFile
from toolkit.channel.upload.client import UploadClient
from toolkit.core.filesystem import compute_md5
from toolkit.network.request_body import RequestBody
from toolkit.network.request_errors import NotFoundError

CLOUDSMITH_PART_SIZE = 100 * 2**20
_ANACONDA_ABOUT_KEYS = "summary", "description", "home", "license", "license_family", "license_url"


def upload_to_prefix(client: UploadClient, channel: str, package: PackageFile) -> None:
    file_headers = {
        "Content-Length": package.path.stat().st_size,
        "X-File-Name": package.path.name,
        "X-File-SHA256": package.sha256,
    }
    body = RequestBody.from_form({}, package.path, file_headers)
    client.send("POST", f"api/v1/upload/{channel}", body)


def upload_to_quetz(client: UploadClient, channel: str, package: PackageFile) -> None:
    path = f"api/channels/{channel}/upload/{package.path.name}?force=false&sha256={package.sha256}"
    client.send("POST", path, RequestBody.from_file(package.path))


def upload_to_artifactory(client: UploadClient, channel: str, package: PackageFile) -> None:
    client.send("PUT", f"{channel}/{package.key}", RequestBody.from_file(package.path))


def upload_to_anaconda(client: UploadClient, channel: str, package: PackageFile) -> None:
    """A new package is created as public. The visibility of an existing one is preserved."""
    archive = CondaPackage(package.path)
    about = {key: archive.about[key] for key in _ANACONDA_ABOUT_KEYS if key in archive.about}
    attributes = {"name": package.name, "package_types": ["conda"], **about}
    _create_if_missing(
        client,
        f"package/{channel}/{package.name}",
        {"public": True, "publish": False, "public_attrs": attributes},
    )
    release = f"{channel}/{package.name}/{archive.package.version}"
    _create_if_missing(
        client,
        f"release/{release}",
        {"requirements": [], "announce": False, "description": None, **about},
    )
    distribution = {
        "distribution_type": "conda",
        "description": None,
        "attrs": archive.index,
        "channels": ["main"],
        "sha256": package.sha256,
    }
    response = client.post_json(f"stage/{release}/{package.key}", distribution)
    fields = response.get_field("form_data", dict) | {
        "Content-Length": package.path.stat().st_size,
        "Content-MD5": base64.b64encode(bytes.fromhex(compute_md5(package.path))).decode(),
    }
    body = RequestBody.from_form(fields, package.path)
    client.post_to_storage(response.get_field("post_url", str), body)
    distribution_id = response.get_field("dist_id", str)
    client.post_json(f"commit/{release}/{package.key}", {"dist_id": distribution_id})


def _create_if_missing(client: UploadClient, path: str, attributes: object) -> None:
    try:
        client.send("GET", path)
    except NotFoundError:
        client.post_json(path, attributes)


def upload_to_cloudsmith(client: UploadClient, channel: str, package: PackageFile) -> None:
    path, size = package.path, package.path.stat().st_size
    method = "post" if size < CLOUDSMITH_PART_SIZE else "put_parts"
    response = client.post_json(
        f"files/{channel}/",
        {"filename": path.name, "md5_checksum": compute_md5(path), "method": method},
    )
    upload_id, url = response.get_field("identifier", str), response.get_field("upload_url", str)
    if method == "post":
        fields = response.get_field("upload_fields", dict)
        client.post_to_storage(url, RequestBody.from_form(fields, path))
    else:
        for part_number, offset in enumerate(range(0, size, CLOUDSMITH_PART_SIZE), 1):
            query = urlencode({"upload_id": upload_id, "part_number": part_number})
            body = RequestBody.from_file(path, offset, CLOUDSMITH_PART_SIZE)
            client.put_to_upload_host(f"{url}{'&' if '?' in url else '?'}{query}", body)
        completion = {"upload_id": upload_id, "complete": True}
        client.post_json(f"files/{channel}/{upload_id}/complete/", completion)
    client.post_json(f"packages/{channel}/upload/conda/", {"package_file": upload_id})
