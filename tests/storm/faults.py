"""What goes wrong in a storm. Each `@fault` is chosen by its weight."""

from shard.machine import STORE, Role
from tests.storm.triggers import EVENTS, STEPS

FAULTS = {}


def fault(weight):
    def register(function):
        FAULTS[function] = weight
        return function

    return register


def fault_seconds(random):
    """From a part of a tick to well past the second that makes an outage."""
    return random.choice([0.03, 0.2, 0.6, 2.0]) * random.uniform(0.3, 1)


def crash(storm, process):
    storm.crash(process, fault_seconds(storm.random))


def pause(storm, process):
    seconds = fault_seconds(storm.random)
    storm.count(f"{process.address.role} pause", f"{process.address} for {seconds:.3f} s")
    process.paused_until = max(process.paused_until, storm.now + seconds)
    storm.recorder.excuse(process.address, seconds)


def zombie(storm, process):
    """It is replaced while it is paused or cut off, and then runs on."""
    random = storm.random
    seconds = 0.02 + fault_seconds(random)
    if random.random() < 0.6:
        process.paused_until, how = storm.now + seconds, "paused"
    else:
        process.cut_off_until, how = storm.now + seconds, "cut off"
    storm.note(f"{process.address} is {how} for {seconds:.3f} s")
    storm.recorder.excuse(process.address, seconds + 2)
    storm.after(seconds * random.uniform(0.1, 1.1), lambda: storm.give_up_on(process, how))


@fault(14)
def arm_trigger(storm, random):
    inject = random.choice([crash, crash, crash, crash, zombie, zombie, pause])
    storm.triggers.arm(random.choice(STEPS), random.choice(EVENTS), inject)


@fault(2)
def fail_region(storm, random):
    if process := storm.any_process(Role.REGION):
        random.choice([crash, zombie, pause])(storm, process)


@fault(2)
def fail_gateway(storm, random):
    if process := storm.any_process(Role.GATEWAY):
        random.choice([crash, crash, pause])(storm, process)


@fault(1)
def fail_store(storm, random):
    if process := storm.any_process(Role.STORE):
        random.choice([crash, crash, pause])(storm, process)


@fault(1.5)
def arm_store_or_gateway_trigger(storm, random):
    storm.triggers.arm_for_answer(random.choice(["commit", "login", "welcome"]), crash)


@fault(2.5)
def partition(storm, random):
    addresses = sorted(storm.network.processes)
    side = [address for address in addresses if random.random() < 0.3]
    seconds, holds, both_ways = fault_seconds(random), random.random() < 0.5, random.random() < 0.6
    storm.note(f"{[str(a) for a in side]} part for {seconds:.3f} s, {holds=}, {both_ways=}")
    if random.random() < 0.5:
        side = [address for address in addresses if address not in side]
    for here in side:
        for there in (address for address in addresses if address not in side):
            for link in [(here, there), (there, here)][: 1 + both_ways]:
                storm.network.sever(*link, seconds, holds=holds)
                if STORE in link:
                    storm.recorder.excuse(there if here == STORE else here, seconds)


@fault(1.5)
def drift_clock(storm, random):
    if process := storm.any_process(random.choice([Role.REGION, Role.GATEWAY, Role.STORE])):
        rate = 1 + random.uniform(-0.005, 0.005)
        storm.count("clock drift", f"{process.address} runs at {rate:.4f}")
        storm.network.skew(process.address, rate=rate)


@fault(1.5)
def jump_clock(storm, random):
    """Only forward, since a machine's `now` never runs backwards."""
    role = random.choice([Role.REGION, Role.REGION, Role.GATEWAY, Role.STORE])
    if process := storm.any_process(role):
        seconds = random.choice([0.1, 0.5, 3, 3600]) * random.uniform(0.3, 1)
        storm.count("clock jump", f"{process.address} by {seconds:.3f} s")
        storm.recorder.excuse_jump(process.address)
        storm.network.skew(process.address, jump=seconds)


@fault(0.6)
def kill_cluster(storm, random):
    storm.kill_cluster(fault_seconds(random))
