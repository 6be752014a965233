"""Each test of this folder runs through the embedded class, the Kafka client and HTTP."""

from contextlib import ExitStack
from typing import get_args

import pytest

from divrec import Recommender
from divrec_core.messages import Method
from tests.cluster import broker  # noqa: F401
from tests.server import serving
from tests.workers import Cluster

INTERFACES = ["embedded", "http", "kafka"]
METHODS = get_args(Method)


@pytest.fixture(scope="module", params=INTERFACES)
def service(request, tmp_path_factory):
    """Empty at the start of a module, whose tests share it."""
    folder = tmp_path_factory.mktemp("contract")
    with ExitStack() as stack:
        if request.param == "kafka":
            cluster = stack.enter_context(Cluster(request.getfixturevalue("broker"), folder))
            yield stack.enter_context(cluster.start().client())
        else:
            embedded = stack.enter_context(Recommender(folder))
            yield stack.enter_context(serving(embedded)) if request.param == "http" else embedded


@pytest.fixture(params=METHODS)
def method(request):
    return request.param
