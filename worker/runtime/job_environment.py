"""The variables that a job's process starts with."""

JOB_ENVIRONMENT = {
    # The warm process must not import a user's own recli.py from this folder.
    "PYTHONSAFEPATH": "1",
    # A process that has asked CUDA anything cannot pass it to a fork. Each child gets its own card.
    "CUDA_VISIBLE_DEVICES": "",
    "PYTORCH_NVML_BASED_CUDA_CHECK": "1",
    # Each job sets torch's threads. Other pools would only oversubscribe the cores.
    "OPENBLAS_NUM_THREADS": "1",
    "TOKENIZERS_PARALLELISM": "false",
    # Each step frees and needs the same gradients. Left alone, glibc returns them to the kernel
    # and faults them back in, which makes a step up to half as slow again.
    "MALLOC_TRIM_THRESHOLD_": str(256 << 20),
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    # Huge pages leave a fork fewer page tables to copy.
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
}
