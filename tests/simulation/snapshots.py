"""Saves and restores moto's state, which is ten times faster than creating the same resources again."""

import copyreg
import pickle
from io import BytesIO
from threading import Condition

from moto.core import DEFAULT_ACCOUNT_ID
from moto.dynamodb.models import dynamodb_backends
from moto.s3.models import s3_backends
from moto.sqs.models import sqs_backends

from hookwell.local.environment import REGION


def save_resources():
    """Return a snapshot of moto's tables, queues and buckets."""
    pickler = pickle.Pickler(snapshot := BytesIO())
    pickler.dispatch_table = copyreg.dispatch_table | {Condition: lambda _: (Condition, ())}
    pickler.dump([dict(resources) for resources in _list_resource_mappings()])
    return snapshot.getvalue()


def restore_resources(snapshot):
    """Add the resources of `snapshot` to an empty moto."""
    for resources, saved_resources in zip(_list_resource_mappings(), pickle.loads(snapshot), strict=True):
        resources.update(saved_resources)


def _list_resource_mappings():
    return [
        dynamodb_backends[DEFAULT_ACCOUNT_ID][REGION].tables,
        sqs_backends[DEFAULT_ACCOUNT_ID][REGION].queues,
        s3_backends[DEFAULT_ACCOUNT_ID]["aws"].buckets,
        s3_backends.bucket_accounts,
    ]
