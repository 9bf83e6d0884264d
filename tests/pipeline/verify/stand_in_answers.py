"""The known-answer script for stand_in.c."""

import json
import subprocess
import sys

ANSWERS = range(40, 50)


def emit(**message):
    print(json.dumps(message), flush=True)


def twice_21(command, kernel_path):
    if command is None:
        emit(starting="answer")
        import doubler

        return doubler.twice(21, kernel_path == "fast")
    emit(starting="answer", arguments=[], variables={})
    code = subprocess.call(command)
    if code not in ANSWERS:
        emit(exit_code=code)
        sys.exit(1)
    return code


def main(arguments, command=None):
    match arguments:
        case ["--program", command, *rest]:
            main(rest, json.loads(command))
        case ["exports"]:
            emit(exports=["twice"])
        case ["list"]:
            emit(version=1, kernel_paths=["plain"] if command else ["plain", "fast"])
        case ["run", path, *counts]:
            for threads in map(int, counts):
                error = abs(twice_21(command, path) - 42)
                emit(
                    model="answer", kernel_path=path, threads=threads, error=error, passed=not error
                )


if __name__ == "__main__":
    main(sys.argv[1:])
