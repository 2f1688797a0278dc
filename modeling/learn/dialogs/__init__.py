"""The four SIMMC-VR tasks (Wu et al. 2023): state tracking, coreference, failure prediction and generation."""
