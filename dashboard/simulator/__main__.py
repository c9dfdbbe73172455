import argparse
import gc

from dashboard.simulator import serve
from dashboard.simulator.transport.dialect import DIALECTS

parser = argparse.ArgumentParser(prog="python -m dashboard.simulator", description="A simulated Managed Agents API.")
parser.add_argument("--port", type=int, default=0, help="port on 127.0.0.1 (default: any free one)")
parser.add_argument("--dialect", choices=DIALECTS, default="current")
parser.add_argument("--demo", action="store_true", help="seed finished sessions and keep jobs going")
parser.add_argument("--pace", type=float, default=1.0, help="scales scenario delays; 0 removes them")
parser.add_argument("--state-file", help="keep the state in this file across restarts")
parser.add_argument("--webhooks", nargs=2, metavar=("URL", "KEY"), help="post webhooks there, signed with whsec_...")
# A full collection walks every event, and would hold up a reply for longer than the clicks that a benchmark times.
gc.set_threshold(700, 10, 10_000)
serve(**vars(parser.parse_args()))
