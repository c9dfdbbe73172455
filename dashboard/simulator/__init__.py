"""A stand-in for the Managed Agents API, for the demo, the tests and the benchmarks."""

from dashboard.simulator.simulator import Simulator
from dashboard.simulator.transport.server import SimulatorServer, serve
from dashboard.simulator.wire import ApiError

__all__ = ["ApiError", "Simulator", "SimulatorServer", "serve"]
