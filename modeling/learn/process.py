"""Setting up a process that is about to import torch."""

import gc
import logging
import os

TRAIN_EXTRA = ("torch", "transformers", "accelerate", "nltk", "sacrebleu")


def prepare_process() -> None:
    # Importing torch and transformers makes millions of objects, and little garbage.
    gc.set_threshold(50_000)
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    # Their notices of each download and each unused weight would fill the run's log.
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    # The tokenizer's thread pool does not survive the fork that starts loader workers.
    os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")
    # Threads that spin while they wait slow everything severalfold once the web server wants a core.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%H:%M:%S")
    logging.getLogger("modeling").setLevel(logging.INFO)
