"""The specs that earlier commands requested, and that this install must still satisfy."""

from toolkit.conda.records import MatchSpec, RepoDataRecord
from toolkit.core.formatting import format_truncated_list
from toolkit.install.environment import InstalledEnvironment
from toolkit.install.private_channel import PrivateChannel
from toolkit.install.request import InstallRequest
from toolkit.model.build_string import BuildString, format_build_pattern
from toolkit.model.packages import RUNTIME_PACKAGES, is_onednn_package
from toolkit.model.variant import LIBRARY_PACKAGE, ONEDNN_PACKAGE, Variant

_UPGRADE_HINT = "To upgrade it, add --onednn latest."
_MAX_LISTED_SPECS = 6


class PreviousRequests:
    """A package's earlier specs apply unless `request` names that package again.

    `other_specs` are the specs of packages other than oneDNN. `reset_specs` must be written to the
    history, where they replace the oneDNN specs that no longer apply.
    """

    def __init__(
        self, request: InstallRequest, channel: PrivateChannel, environment: InstalledEnvironment
    ) -> None:
        self._request, self._channel = request, channel
        self._installed_variant = variant = environment.get_variant(request.platform)
        self.other_specs: list[MatchSpec] = []
        self.reset_specs: list[MatchSpec] = []
        self._rollback_specs: list[MatchSpec] = []
        onednn_specs: list[MatchSpec] = []
        for spec in environment.requested_specs:
            if (name := spec.name.normalized) not in request.package_names:
                (onednn_specs if is_onednn_package(name) else self.other_specs).append(spec)
        if variant and self._should_preserve_onednn(variant, environment):
            user_specs = (_drop_variant_pattern(spec, variant) for spec in onednn_specs)
            self._rollback_specs = list(filter(_is_restrictive, user_specs))
        elif any(spec.name.normalized == LIBRARY_PACKAGE for spec in onednn_specs):
            self.reset_specs = [MatchSpec(LIBRARY_PACKAGE)]

    def get_rollback_specs(self, variant: Variant) -> list[MatchSpec]:
        """Return the earlier specs that restrict oneDNN's version or build.

        If flags request another variant that has no such build, only the version is restricted.
        """
        if variant == self._installed_variant or not self._request.is_variant_explicit:
            return self._rollback_specs
        return [
            spec if self._is_available(spec, variant) else _to_version_spec(spec)
            for spec in self._rollback_specs
        ]

    def describe_rollback(self, variant: Variant, selected_record: RepoDataRecord) -> list[str]:
        """Return a note if a rollback excludes a newer oneDNN than `selected_record`."""
        spec = self._request.get_onednn_spec(variant)
        records = filter(spec.matches, self._channel.list_records(ONEDNN_PACKAGE))
        newest_build = max((record.version, record.build_number) for record in records)
        selected_build = selected_record.version, selected_record.build_number
        if not self._rollback_specs or newest_build <= selected_build:
            return []
        spec_list = format_truncated_list(self.get_rollback_specs(variant))
        return [f"oneDNN stays at {spec_list}, as previously requested. {_UPGRADE_HINT}"]

    def format_hint(self) -> str:
        """Return sentences on the earlier specs, to append to a message about a conflict."""
        hint = ""
        if self._rollback_specs:
            spec_list = format_truncated_list(self._rollback_specs)
            hint += f" You previously requested {spec_list}. {_UPGRADE_HINT}"
        runtime_specs = [
            spec for spec in self.other_specs if spec.name.normalized in RUNTIME_PACKAGES
        ]
        if runtime_specs:
            hint += (
                f" You installed {format_truncated_list(runtime_specs)} by name, so it stays until "
                "you remove it with conda or micromamba, or delete it from conda-meta/history."
            )
        restrictive_specs = [
            spec for spec in self.other_specs if _is_restrictive(spec) and spec not in runtime_specs
        ]
        if restrictive_specs:
            spec_list = format_truncated_list(restrictive_specs, _MAX_LISTED_SPECS)
            hint += f" You previously requested {spec_list}; pass a new SPEC to change that."
        return hint

    def _should_preserve_onednn(self, variant: Variant, environment: InstalledEnvironment) -> bool:
        record = environment.records.get(ONEDNN_PACKAGE)
        if self._request.is_onednn_explicit or not record:
            return False
        # toolkit.toml may specify another version.
        return self._request.get_onednn_spec(variant).matches(record)

    def _is_available(self, spec: MatchSpec, variant: Variant) -> bool:
        records = filter(spec.matches, self._channel.list_records(spec.name.normalized))
        return any(BuildString(str(record.build)).has_prefix(variant.name) for record in records)


def _is_restrictive(spec: MatchSpec) -> bool:
    return any(field not in (None, "*") for field in (spec.version, spec.build, spec.build_number))


def _drop_variant_pattern(spec: MatchSpec, variant: Variant) -> MatchSpec:
    """Every install writes its variant's build pattern to the history, so that is not a request."""
    return _to_version_spec(spec) if spec.build == format_build_pattern(variant.name) else spec


def _to_version_spec(spec: MatchSpec) -> MatchSpec:
    return MatchSpec(f"{spec.name.normalized} {spec.version or '*'}")
