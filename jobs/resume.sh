#!/usr/bin/env bash
# Runs a job again after a fault, up to three times. It resumes from its --out.
#
#   jobs/resume.sh python jobs/augment.py --out s3://bucket/run ...
for attempt in 1 2 3 4; do
  "$@"
  status=$?
  case $status in 0 | 2) break ;; esac  # 2 is bad input or settings, which would be refused again
  echo "resume.sh: attempt $attempt of 4 ended with $status." >&2
done
exit "$status"
