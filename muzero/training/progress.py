"""The progress bar, on standard error."""

import contextlib
import math
import sys
from collections.abc import Callable, Iterator
from typing import Any

from rich import progress
from rich.console import Console


@contextlib.contextmanager
def progress_bar(
    first_step: int, total_steps: int, show: bool
) -> Iterator[Callable[[dict[str, Any], str], None]]:
    """Yields a function to call with each row of metrics and a label. Evaluations print a line."""
    console = Console(file=sys.stderr, quiet=not show, markup=False, highlight=False)
    columns = (
        progress.BarColumn(bar_width=20),
        progress.TextColumn("{task.completed:,}/{task.total:,} steps  {task.description}"),
        progress.TimeRemainingColumn(),
        progress.TextColumn("left"),
    )
    with progress.Progress(
        *columns,
        console=console,
        refresh_per_second=4,
        speed_estimate_period=math.inf,  # Over a short period, one evaluation skews the speed.
        transient=True,
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task("compiling", total=total_steps, completed=first_step)
        latest_return = "-"

        def update(row: dict[str, Any], label: str) -> None:
            nonlocal latest_return
            if "train_return" in row:
                latest_return = f"{row['train_return']:.4g}"
            bar.update(task, completed=row["env_steps"])
            speed = bar.tasks[0].speed or row["env_steps"] / row["seconds"]
            status = f"return {latest_return}  {speed:,.0f} steps/s"
            bar.update(task, description=status)
            if "eval_return" in row:
                left = (total_steps - row["env_steps"]) / speed
                console.print(
                    f"{label}{row['env_steps']:>11,} steps  evaluation {row['eval_return']:<7.4g} "
                    f"{status}  {left:.0f} s left",
                    soft_wrap=True,
                )

        yield update
