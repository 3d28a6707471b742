"""What a monitor costs, in processor time: python benchmarks/monitor.py."""

import time

import rootward as rw
from rootward.simulate.faults import faulty_plant, upset_plant

STREAMED_ROWS = 1000


def timed(function, *arguments, **options):
    began = time.process_time()
    result = function(*arguments, **options)
    return result, time.process_time() - began


def streamed(monitor, data):
    """Seconds a row, for rows that come one at a time."""
    stream, rows = monitor.stream(), [data[at : at + 1] for at in range(STREAMED_ROWS)]
    return timed(lambda: [stream.update(row) for row in rows])[1] / STREAMED_ROWS


if __name__ == "__main__":
    rw.events(upset_plant().data)
    for tags, rows in [(8, 3000), (50, 10_000)]:
        data = upset_plant(12, tags=tags, rows=2 * rows).data
        monitor, learning = timed(rw.learn, data[:rows], n_jobs=1)
        watching, row = timed(monitor.watch, data[rows:])[1], streamed(monitor, data[rows:])
        finding = timed(rw.events, data, n_jobs=1)[1]
        print(
            f"{rows:,} x {tags}: learn {learning:.2f} s, watch {watching:.3f} s, one streamed row "
            f"{1000 * row:.2f} ms, events of twice the rows {finding:.1f} s"
        )
    for tags in (100, 300, 1000):
        plant = faulty_plant("step", tags=tags, rows=3000)
        found, seconds = timed(rw.diagnose, plant.data, event=plant.event, n_jobs=1)
        print(
            f"diagnose, 3,000 x {tags}: {seconds:.1f} s, right: {found.causes[:1] == [plant.cause]}"
        )
