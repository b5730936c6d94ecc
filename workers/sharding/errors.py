"""What can go wrong with a job's cluster. Clients read the messages, so they name no address."""

from app.jobs.error_codes import ErrorCode


class ClusterError(Exception):
    """The message is a clause, such as `shard 2 of 4 was lost`."""

    code: ErrorCode

    @property
    def sentence(self) -> str:
        return f"{str(self)[:1].upper()}{str(self)[1:]}."


class ClusterUnavailable(ClusterError):
    """The job cannot have the workers that it needs."""

    code = "cluster_unavailable"


class ClusterMismatch(ClusterError):
    """The workers are there, but have other code or other files than the job."""

    code = "cluster_mismatch"


class ClusterLost(ClusterError):
    """The job had its workers, and another attempt may have them again."""

    code = "cluster_lost"
