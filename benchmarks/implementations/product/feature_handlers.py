"""The handlers of `timed_handlers`, and one for each kind of step or wait, selected by event type."""

from timed_handlers import app
from work import simulate_work

from hookwell import Defer, Event


@app.on("stripe", "bench.throttled", throttle="100/s")
@app.on("stripe", "bench.limited", name="handle_limited", max_concurrency=4)
@app.on("stripe", "bench.debounced", name="handle_debounced", debounce=1)
def handle_throttled(event: Event) -> None:
    simulate_work(event.id)


@app.on("stripe", "bench.deferred")
def handle_deferred(event: Event) -> None:
    is_first_run = []
    event.run_step("first run", lambda: is_first_run.append(True))  # a deferral leaves `attempt` as it is
    if is_first_run:
        raise Defer(after=1)
    simulate_work(event.id)


@app.on("stripe", "bench.sleeping")
def handle_sleeping(event: Event) -> None:
    event.run_step("before", lambda: event.id)
    event.sleep("wait", 1)
    event.run_step("after", lambda: simulate_work(event.id))


@app.on("stripe", "bench.steps.*")
def handle_steps(event: Event) -> None:
    """The type ends with the number of steps."""
    for index in range(int(event.type.rpartition(".")[2])):
        event.run_step(f"step {index}", lambda: {"id": event.id, "amount": 4900})
    simulate_work(event.id)
