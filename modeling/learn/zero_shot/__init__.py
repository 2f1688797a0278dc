"""The recipe `zero-shot`, in which a language model answers the test questions from a prompt, with no training.

Start at `run`. Only `local_model` imports torch.
"""
