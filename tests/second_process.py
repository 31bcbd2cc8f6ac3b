"""The process in which checks repeat their fits. It is kept, as its imports cost more than most."""

import os
import pickle
import subprocess
import sys

from bench_pacvb.conformance.second_process import result_of
from bench_pacvb.core.backend import BACKENDS


class SecondProcess:
    """It starts on first use, and again after a job that failed."""

    _process = None

    def result(self, job):
        if self._process is None:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            environment = {**os.environ, "PYTHONHASHSEED": "random"}
            command = [sys.executable, "-P", __file__]
            self._process = subprocess.Popen(command, env=environment, **pipes)
        pickle.dump(job, self._process.stdin)
        self._process.stdin.flush()
        if not (answer := self._process.stdout.readline()):
            self.close()
            raise RuntimeError("the second process failed")
        return answer.decode().strip()

    def close(self):
        if self._process is not None:
            with self._process:
                self._process.kill()
        self._process = None


if __name__ == "__main__":
    answers, sys.stdout = sys.stdout, sys.stderr
    while True:
        print(result_of(pickle.load(sys.stdin.buffer)), file=answers, flush=True)
        BACKENDS._loaded.clear()  # another test may take the same name
