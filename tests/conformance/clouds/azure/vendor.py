"""Points Microsoft's clients at the simulator."""

from azure.core.pipeline.policies import HeadersPolicy

from harness import Json
from harness.simulator import Simulator


def options(simulator: Simulator) -> Json:
    return {
        "credential": object(),
        "subscription_id": "00000000-0000-0000-0000-000000000001",
        "base_url": simulator.origin,
        # The SDK's own policy refuses to send a token over plain HTTP.
        "authentication_policy": HeadersPolicy({"Authorization": "Bearer test-token"}),
        "polling_interval": 0.05,
        # It would wait out Retry-After by the wall clock, which the simulator outruns.
        "raw_response_hook": lambda reply: reply.http_response.headers.pop("Retry-After", None),
    }
