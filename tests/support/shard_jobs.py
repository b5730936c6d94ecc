"""Jobs with no service around them."""

import uuid

from boostyard.pipeline.datasets.stored import TableWriter, store_dataset
from boostyard.pipeline.jobs.request import JobInputs
from boostyard.pipeline.training.messages import Placement
from workers.sharding.actor import ShardJob


def stored_job(storage, address, table, *, patience=30, **fields):
    name = uuid.uuid4().hex
    with storage.scratch() as path:
        with TableWriter(path, None) as writer:
            writer.add(table)
        store_dataset(storage, name, path, None)
    request = {"dataset": name, "target": "y", **fields}
    return ShardJob(Placement(address, patience, name), storage.url, request, JobInputs(name, None, None), {})


def ignore(message):
    pass
