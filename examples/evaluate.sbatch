#!/bin/sh
#SBATCH --job-name=ridgeprobe
#SBATCH --array=1-32
#SBATCH --time=12:00:00
#SBATCH --signal=B:TERM@60
#SBATCH --requeue
# Each task of the array serves one job until it ends. Usage:
#   export RIDGEPROBE_SERVER=http://head-node:8000 RIDGEPROBE_KEY=…
#   sbatch evaluate.sbatch JOB ./solver
# A minute before its time is up, a task gives its points back for the others to take.
job=$1
program=$2
shift 2
exec ridgeprobe evaluate "$job" --data ".ridgeprobe/task-${SLURM_ARRAY_TASK_ID:-0}" \
    --timeout 14400 --command "$program" -- "$@"
