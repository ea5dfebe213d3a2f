#!/bin/bash
# Runs a recli worker until it is idle, over as many time limits as that takes.
# Usage: sbatch [--array=1-4] worker.sbatch [FLAG OF `recli worker`...]
#SBATCH --job-name=recli --gres=gpu:1 --cpus-per-task=4 --mem=16G --time=04:00:00
#SBATCH --requeue --open-mode=append --signal=B:USR1@120

# --requeue only permits requeuing: at its time limit, SLURM ends a job for good.
# The warning is USR1, so that it can be told from the TERM of scancel and of preemption.
trap 'interrupted=1; kill -TERM $! 2>/dev/null && out_of_time=1' USR1
trap 'interrupted=1; cancelled=1; kill -TERM $! 2>/dev/null' TERM
out_of_time='' cancelled='' interrupted=1

recli worker --exit-when-idle 120 "$@" &
worker=$!

# A signal ends `wait` early, while the worker is still handing its jobs back.
while [ "$interrupted" ]; do
    interrupted=''
    wait "$worker"
    status=$?
done

if [ "$out_of_time" ] && [ ! "$cancelled" ]; then
    job=$SLURM_JOB_ID
    # One task of an array has the array's own id, which would requeue all of them.
    if [ "$SLURM_ARRAY_JOB_ID" ]; then job=${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID; fi
    echo "The time limit is near. Requeuing $job."
    exec scontrol requeue "$job"
fi
exit "$status"
