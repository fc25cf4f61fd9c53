"""Go on with a run from its last checkpoint, or extend it with env_steps=N."""

import argparse

from muzero.cli import train


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", help="a run folder, or one that --seeds made")
    parser.add_argument("overrides", nargs="*", default=[], metavar="key=value")
    parser.add_argument("--env", metavar="ID", help="your own environment again, as module:Id")
    train.add_run_options(parser)


def run(arguments: argparse.Namespace) -> None:
    from muzero.locations import locate
    from muzero.runs.run_folder import seed_folders

    options = {key: getattr(arguments, key) for key in ("env", "tensorboard", "wandb")}
    if seed_folders(locate(arguments.folder)):
        from muzero.comparison.seeds import resume_seeds

        options["vectorise"] = arguments.vectorise
        train.print_result(resume_seeds(arguments.folder, arguments.overrides, **options))
    else:
        from muzero.training.resume import resume

        train.print_result(resume(arguments.folder, arguments.overrides, **options))
