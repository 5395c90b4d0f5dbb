"""The untrusted side. It runs in a forked process, and the completion can rewrite all of it."""

import atexit
import builtins
import io
import os
import random
import resource
import sys

from rlvr_wire import decode, describe, encode

# Judges such as LeetCode supply these, and models trained on them leave the imports out.
TYPING_NAMES = ("List", "Dict", "Tuple", "Set", "Optional", "Any", "Union", "Callable")
STREAM_PATHS = {"/dev/stdin": 0, "/dev/fd/0": 0, "/dev/stdout": 1, "/dev/fd/1": 1, "/dev/stderr": 2}


def scratch_file(text=""):
    """A file without a name, so that a limit on file size is a limit on output."""
    path = f"stream-{os.getpid()}"
    fd = os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600)
    os.unlink(path)
    os.write(fd, text.encode(errors="replace"))
    os.lseek(fd, 0, os.SEEK_SET)
    return fd


def open_stream_or_file(file, *args, open_file=open, **keywords):
    """The paths of the standard streams are links into /proc, which the sandbox lacks."""
    stream = STREAM_PATHS.get(os.fspath(file)) if isinstance(file, (str, os.PathLike)) else None
    return open_file(file if stream is None else os.dup(stream), *args, **keywords)


def run_preamble(source, names):
    """A star import must not take a built-in away: `math.pow` has no third argument."""
    exec(compile(source, "preamble.py", "exec"), names)  # noqa: S102
    for name in vars(builtins).keys() & names.keys():
        if isinstance(names[name], type(len)):
            del names[name]


def enter(job, stdin, stdout, stderr):
    """Gives a forked process its own standard streams and a fixed seed."""
    for target, fd in enumerate((stdin, stdout, stderr)):
        os.dup2(fd, target)
    sys.stdin = sys.__stdin__ = open(0, closefd=False)  # noqa: SIM115
    sys.stdout = sys.__stdout__ = open(1, "w", closefd=False)  # noqa: SIM115
    builtins.open = io.open = open_stream_or_file
    resource.setrlimit(resource.RLIMIT_FSIZE, (job["outputMb"] << 20,) * 2)
    random.seed(0)


def load(job, name):
    """Runs the first reading of the completion that compiles, as the module `name`."""
    errors = []
    for source in job["programs"]:
        try:
            code = compile(source, "solution.py", "exec")
        except (SyntaxError, ValueError) as error:
            errors.append(error)
            continue
        module = sys.modules[name] = type(sys)(name)
        for alias in TYPING_NAMES:
            if f"{alias}[" in source:
                setattr(module, alias, getattr(__import__("typing"), alias))
        for preamble in job["candidatePreambles"]:
            run_preamble(preamble, module.__dict__)
        # An import such as `operator.add` is no solution to a task of that name.
        module.__dict__.pop(job.get("entry"), None)
        exec(code, module.__dict__)  # noqa: S102
        return module.__dict__
    raise errors[0] if errors else SyntaxError("the response holds no code")


def run_program(job):
    """Runs the completion as a script, and returns its exit status."""
    try:
        try:
            load(job, "__main__")
        except SystemExit as stop:
            if stop.code:
                raise
        # Solutions start a thread to get a deeper stack, and flush their output at exit.
        if "threading" in sys.modules:
            sys.modules["threading"]._shutdown()
        atexit._run_exitfuncs()
        files = [value for value in vars(sys.modules["__main__"]).values() if isinstance(value, io.IOBase)]
        for stream in (sys.stdout, *files, sys.__stdout__):
            if not getattr(stream, "closed", False):
                stream.flush()
        return 0
    except BaseException as error:  # noqa: BLE001
        os.write(2, f"\n{describe(error)}".encode(errors="replace"))
        return 1


class Server:
    """Answers the checker's requests. Values that aren't plain data stay here, and cross as numbers."""

    def __init__(self, channel, job):
        self.channel = channel
        self.job = job
        self.names = {}
        self.objects = {}
        self.received = []

    def export(self, value):
        self.objects[id(value)] = value
        return ["handle", id(value)]

    def resolve(self, tag, body):
        if tag == "handle":
            return self.objects[body]
        if tag == "callback":
            return lambda *args: self.call_back(body, args)
        return self.received[body]

    def unpack(self, data, objects):
        """Rebuilds the tests' objects first, as instances of the completion's classes of the same names."""
        kinds = {name: self.names.get(name) for name, _ in objects}
        kinds = {name: kind if isinstance(kind, type) else type(name, (), {}) for name, kind in kinds.items()}
        self.received = [object.__new__(kinds[name]) for name, _ in objects]
        for value, (_, fields) in zip(self.received, objects):
            value.__dict__.update(decode(fields, self.resolve))
        return decode(data, self.resolve)

    def call_back(self, number, args):
        self.channel.send("callback", number, encode(args, self.export))
        return self.unpack(*self.serve())

    def lookup(self, name):
        if name == self.job.get("entry") and hasattr(self.names.get("Solution"), name):
            return getattr(self.names["Solution"](), name)
        if name in self.names:
            return self.names[name]
        raise NameError(f"the code does not define {name}")

    def perform(self, operation, target, *rest):
        if operation == "load":
            self.names = load(self.job, "solution")
            return None
        if operation == "lookup":
            return self.lookup(target)
        if operation == "call":
            args, keywords = rest
            result = target(*args, **keywords)
            if type(result).__name__ == "coroutine":
                result = __import__("asyncio").run(result)
            return result, args if self.job["inPlace"] else ()
        if operation == "contains":
            return rest[0] in target
        if operation in ("getitem", "setitem"):
            return getattr(target, f"__{operation}__")(*rest)
        operations = (getattr, setattr, bool, len, iter, next, str, repr, isinstance)
        return {function.__name__: function for function in operations}[operation](target, *rest)

    def serve(self):
        """Runs until the checker answers a callback."""
        while True:
            operation, data = self.channel.receive()
            if operation == "answer":
                return data
            try:
                reply = "value", encode(self.perform(operation, *self.unpack(*data)), self.export)
            except BaseException as error:  # noqa: BLE001
                reply = "error", [kind.__name__ for kind in type(error).__mro__], str(error)[:200]
            self.channel.send(*reply)
