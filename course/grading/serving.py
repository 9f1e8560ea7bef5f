"""The marker's side of an answer that is a Python function: it stays with the student.

The marker calls it by message, and does its copies and launches on arrays that the marker owns.
So every counter comes from work that the marker saw, and the inputs reach the student only by a
copy that is counted.
"""

from typing import Any

import numpy as np

from course.checking.trial import LONGEST_MESSAGE
from course.errors import CourseError
from course.grading.crossing import Crossing, copy_back, host_arrays
from course.grading.processes import Child
from course.simulator import cuda
from course.simulator.arrays import DeviceNDArray, allocate, from_host
from course.simulator.capture import Function
from course.simulator.launch import launch
from course.simulator.memory import Memory


class Server(Crossing):
    def __init__(self, student: Child) -> None:
        super().__init__()
        self._student = student
        self._mapped: list[Memory] = []

    def introduce(self, memory: Memory) -> Any:
        return memory.bytes.size

    def meet(self, introduction: Any) -> Memory:
        match introduction:
            case ["unwritten", int(size)]:
                return allocate(size, np.uint8).memory
            case ["written", contents]:
                return cuda.to_device(self._bytes(contents)).memory
            case ["mapped", int(size)]:
                self._mapped.append(from_host(np.zeros(size, np.uint8)).memory)
                return self._mapped[-1]
        raise ValueError("malformed memory")

    def call_answer(self, *arguments: Any) -> Any:
        self._student.restart_clock()
        self._student.send(["call", self.pack(arguments)])
        failure: Exception | None = None
        while True:
            match self._student.receive():
                case ["returned", outcome]:
                    result, changed = self._unpack_or_stop(outcome)
                    copy_back(arguments, changed)
                    return result
                case ["raised", "yours", _] if failure:
                    raise failure
                case ["raised", "unfinished", _]:
                    raise NotImplementedError
                case ["raised", _, str(description)]:
                    raise CourseError(description[:LONGEST_MESSAGE])
                case ["do", str(operation), operands]:
                    request = self._unpack_or_stop(operands)
                    try:
                        reply = ["done", self.pack(self._serve(operation, *request))]
                    except MemoryError:
                        raise self._student.stop("needed too much device memory") from None
                    except Exception as error:
                        failure, reply = error, ["failed", type(error).__name__, str(error)]
                    self._student.send(reply)
                case _:
                    raise self._student.stop("wrote into the grader's channel")

    def _unpack_or_stop(self, data: Any) -> Any:
        # After a failure the two sides would number their memories differently.
        try:
            return self.unpack(data)
        except Exception as error:
            reason = f"passed something that the simulator can't take ({error})"
            raise self._student.stop(reason) from None

    def _bytes(self, data: Any) -> Any:
        return np.frombuffer(self.unpack(data), np.uint8)

    def _serve(self, operation: str, operands: Any, mapped: Any) -> Any:
        for memory, contents in zip(self._mapped, mapped, strict=True):
            memory.bytes[...] = contents
        result: Any = None
        match operation, operands:
            case "allocate", [DeviceNDArray()]:
                pass  # Unpacking it was the work.
            case "read", [DeviceNDArray() as array]:
                result = array.copy_to_host()
            case "copy", [DeviceNDArray() as array, source]:
                array.copy_to_device(source)
            case "assign", [DeviceNDArray() as array, value]:
                array[...] = value
            case "transpose", [DeviceNDArray() as array, axes]:
                result = array.transpose(axes)
            case "launch", [Function() as function, grid, block, arguments, shared_bytes]:
                launch(function, grid, block, arguments, shared_bytes)
                result = list(host_arrays(arguments))
            case _:
                raise ValueError("malformed request")
        return result, [memory.bytes for memory in self._mapped]
