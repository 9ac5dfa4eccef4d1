"""Solve with strict channel priority: the private channel first, then conda-forge."""

from collections.abc import Iterable, Iterator, Sequence

from toolkit.channel.index.repodata import NOARCH
from toolkit.channel.storage.base import ChannelReader
from toolkit.conda.errors import UnsatisfiableError
from toolkit.conda.gateway import RepodataGateway
from toolkit.conda.match_spec import UserMatchSpec
from toolkit.conda.package_download import stream_public_package
from toolkit.conda.public_channel import CONDA_FORGE, CONDA_FORGE_URL, get_public_channel
from toolkit.conda.records import MatchSpec, RepoDataRecord
from toolkit.core.context import Context
from toolkit.core.errors import InputError
from toolkit.install.private_channel import PrivateChannel
from toolkit.model.packages import is_managed_package
from toolkit.model.variant import ONEDNN_PACKAGE

Solution = dict[str, RepoDataRecord]  # by package name


class ChannelSolver:
    """The constructor starts to parse conda-forge's cached index on another thread."""

    def __init__(self, context: Context, private_reader: ChannelReader, platform: str) -> None:
        self._context = context
        self.platform = platform
        public_channel = get_public_channel(context)
        self._public_url = public_channel.url
        self.public_channel_name = public_channel.url if public_channel.is_mirrored else CONDA_FORGE
        self._gateway = RepodataGateway(
            context, [CONDA_FORGE], reuse_recent=True, platform=platform
        )
        self._gateway.start_preload(ONEDNN_PACKAGE)
        self.private_channel = PrivateChannel(private_reader, platform)

    def resolve_channel(self, spec: MatchSpec) -> MatchSpec:
        """Return `spec` without the private channel, or with the public one named `conda-forge`.

        Strict priority already binds a private name, and this keeps URLs out of the history.
        """
        if not isinstance(spec, UserMatchSpec) or "channel" not in spec.fields:
            return spec
        name, private_url = spec.name.normalized, self.private_channel.url
        is_private = spec.matches_channel(private_url)
        if is_private and self.private_channel.list_records(name):
            return spec.drop_channel()
        if spec.matches_channel(CONDA_FORGE_URL) or spec.matches_channel(self._public_url):
            if is_managed_package(name, spec.build):
                raise InputError(
                    f"cannot install {spec}: a public package never replaces the private {name}."
                )
            return UserMatchSpec(spec.fields | {"channel": CONDA_FORGE})
        if is_private:
            raise InputError(f"{private_url} has no {name} for {self.platform}.")
        raise InputError(
            f"{spec} names a channel that install does not read, expected {private_url} or "
            f"{CONDA_FORGE}."
        )

    def solve(
        self,
        specs: Sequence[MatchSpec],
        constraints: Sequence[MatchSpec] = (),
        locked_records: Sequence[RepoDataRecord] = (),
        *,
        public_first: bool = False,
    ) -> Solution:
        """Return a solution, or raise `UnsatisfiableError`.

        `public_first` reverses the channel priority, to find what the private channel restricts.
        """
        private_indexes = self.private_channel.indexes
        constraints = [spec for spec in constraints if spec.name.normalized]
        # A spec that the solver cannot evaluate is replaced by its matching versions and builds.
        candidates: dict[MatchSpec, list[RepoDataRecord]] = {
            spec: self._list_candidates(spec)
            for spec in (*specs, *constraints)
            if isinstance(spec, UserMatchSpec) and not spec.is_solver_ready
        }
        if unmatched_specs := [spec for spec in specs if candidates.get(spec) == []]:
            raise UnsatisfiableError(f"no package matches {unmatched_specs[0]}")
        while True:
            records = self._gateway.solve(
                [self._to_solver_spec(spec, candidates.get(spec)) for spec in specs],
                [self._to_solver_spec(spec, candidates.get(spec)) for spec in constraints],
                locked_records,
                higher_priority=[] if public_first else private_indexes,
                lower_priority=private_indexes if public_first else [],
            )
            solution = {record.name.normalized: record for record in records}
            # The solver can combine one candidate's version with another's build, which does not
            # match the spec. In that case, solve again with only the candidates of that version.
            narrowed_candidates = {
                spec: [record for record in matches if record.version == selected.version]
                for spec, matches in candidates.items()
                if (selected := solution.get(spec.name.normalized)) and not spec.matches(selected)
            }
            if not narrowed_candidates:
                return solution
            for spec, matches in narrowed_candidates.items():
                if matches == candidates[spec]:
                    raise UnsatisfiableError(
                        f"no package that the solver may select matches {spec}"
                    )
            candidates |= narrowed_candidates

    def stream_package(self, record: RepoDataRecord) -> Iterator[bytes]:
        """Yield the package's archive. Each channel receives only its own credentials."""
        if self.private_channel.contains(record):
            return self.private_channel.stream_package(record)
        return stream_public_package(self._context, record)

    def reject_public_substitutes(self, solution: Solution) -> None:
        """Strict priority excludes a public package only if the private channel has its name."""
        channel = self.private_channel
        for name, record in solution.items():
            if is_managed_package(name, str(record.build)) and not channel.contains(record):
                raise InputError(
                    f"{channel.url} has no {name}, and a public package is never substituted for "
                    "it. Publish it with the variant that requires it."
                )

    def _list_candidates(self, spec: MatchSpec) -> list[RepoDataRecord]:
        name = spec.name.normalized
        public_records = self._gateway.query_records([name], [self.platform, NOARCH])
        private_records = self.private_channel.list_records(name)
        return list(filter(spec.matches, [*private_records, *public_records]))

    def _to_solver_spec(self, spec: MatchSpec, matches: list[RepoDataRecord] | None) -> MatchSpec:
        if not isinstance(spec, UserMatchSpec):
            return spec
        is_public = spec.fields.get("channel") == CONDA_FORGE
        overrides_priority = is_public and self.private_channel.list_records(spec.name.normalized)
        return spec.to_solver_spec(matches, self._public_url if overrides_priority else None)


def collect_dependencies(names: Iterable[str], solution: Solution) -> set[str]:
    """Return `names` and the names of their transitive dependencies in `solution`."""
    collected_names = set(names)
    pending_names = list(collected_names)
    while pending_names:
        dependencies = solution[pending_names.pop()].depends
        direct_names = {MatchSpec(dependency).name.normalized for dependency in dependencies}
        new_names = (direct_names & solution.keys()) - collected_names
        collected_names |= new_names
        pending_names += new_names
    return collected_names
