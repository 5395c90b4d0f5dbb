"""The trusted side. It runs the row's tests, and writes one line of JSON for each.

It is process 1 of the sandbox and not dumpable, so the candidate can't signal it, trace it or reach its pipes.
"""

import ast
import builtins
import collections
import json
import os
import random
import sys
import textwrap
import types

from rlvr_candidate import enter, run_preamble, run_program, scratch_file
from rlvr_remote import Broken, Handle, Remote, fork
from rlvr_wire import describe

PR_SET_DUMPABLE = 4
SOLUTION_MODULES = ("solution", "main", "candidate")
# Tests use these without importing them, counting on the solution's imports.
MODULES = ("math", "cmath", "sys", "re", "collections", "itertools", "functools", "heapq", "random", "string")
COLLECTIONS = ("Counter", "OrderedDict", "defaultdict", "deque")


class Names(dict):
    """The tests' built-ins. A name that neither they nor Python define is the candidate's."""

    def __init__(self, remote):
        super().__init__(vars(builtins))
        self.remote = remote

    def __missing__(self, name):
        if name.startswith("__"):
            raise KeyError(name)
        if name == "np":
            return __import__("numpy")
        return __import__(name) if name in MODULES else self.remote.lookup(name)


class Tally:
    """For partial credit: a block that counts as one assertion, and whose failure doesn't end the test."""

    def __init__(self):
        self.passed = 0
        self.error = None

    def __enter__(self):
        pass

    def __exit__(self, _kind, error, _trace):
        if error is None:
            self.passed += 1
        self.error = self.error or error
        return isinstance(error, Exception)


def count_assertions(body):
    """Wraps each statement that asserts something in the tally, and returns how many there are."""
    total = 0
    for index, node in enumerate(body):
        if isinstance(node, ast.FunctionDef):
            total += count_assertions(node.body) if node.name == "check" else 0
        elif isinstance(node, (ast.ClassDef, ast.AsyncFunctionDef)):
            continue  # Defining it asserts nothing.
        elif any(isinstance(n, ast.Assert) and not isinstance(n.test, ast.Constant) for n in ast.walk(node)):
            tally = ast.withitem(ast.Name("__tally__", ast.Load()))
            body[index] = ast.fix_missing_locations(ast.copy_location(ast.With([tally], [node]), node))
            total += 1
    return total


def parse(source):
    """Leaves out imports of the solution, whose names resolve without them, and opens a main guard."""
    tree = ast.parse(textwrap.dedent(source) if source[:1].isspace() else source, "test.py")
    body = []
    for node in tree.body:
        if isinstance(node, ast.If) and "'__main__'" in ast.dump(node.test):
            # `unittest.main()` would look in the wrong module; `run_named_tests` does its work.
            body += [inner for inner in node.body if "attr='main'" not in ast.dump(inner)]
        elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Compare):
            # A comparison whose value is thrown away would pass whatever the candidate did.
            body.append(ast.copy_location(ast.Assert(node.value, None), node))
        elif not (isinstance(node, ast.ImportFrom) and node.module in SOLUTION_MODULES):
            body.append(node)
    tree.body = body
    return tree


def is_stub(node):
    """A function that ends in its docstring, `...` or `pass`."""
    last = node.body[-1] if isinstance(node, ast.FunctionDef) else None
    return isinstance(last, ast.Pass) or (isinstance(last, ast.Expr) and isinstance(last.value, ast.Constant))


def needs_no_argument(function):
    return hasattr(function, "__code__") and function.__code__.co_argcount == len(function.__defaults__ or ())


def plain(value):
    """A call's result as JSON's types."""
    if isinstance(value, int) and abs(value) >= 1 << 53:
        return {"$int": str(value)}
    if isinstance(value, dict):
        return {key if isinstance(key, str) else json.dumps(key): plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple, collections.deque, range)):
        return [plain(item) for item in value]
    if isinstance(value, (set, frozenset)):
        return [plain(item) for item in sorted(value)]
    if isinstance(value, Handle):
        raise TypeError("the result is not plain data")
    return value


class Checker:
    def __init__(self, job, suite, remote):
        self.remote = remote
        self.names = Names(remote)
        self.scope = {"__builtins__": self.names, "__name__": "test"}
        self.setup = compile(parse(suite["setup"]), "setup.py", "exec")
        self.tests = [self.prepare(test, job["partial"]) for test in suite["tests"]]
        run_preamble(suite["preamble"], self.scope)
        self.load_helpers(suite["helpers"])
        self.assign_names(job.get("entry"), suite["tests"])

    def prepare(self, test, partial):
        if test["kind"] == "call":
            return test, compile(test["source"].strip(), "test.py", "eval"), 0
        tree = parse(test["source"])
        if any(isinstance(node, ast.Attribute) and node.attr == "parametrize" for node in ast.walk(tree)):
            raise ValueError(
                "pytest's parametrize is not run. Write its cases as a loop, or use the command reward."
            )
        total = count_assertions(tree.body) if partial else 0
        return test, compile(tree, "test.py", "exec"), total

    def load_helpers(self, source):
        """Runs the starter code's imports and finished definitions. Stubs are the candidate's to fill."""
        try:
            body = ast.parse(source).body
        except SyntaxError:
            return
        for node in body:
            if not any(is_stub(inner) for inner in ast.walk(node)):
                exec(compile(ast.Module([node], []), "starter.py", "exec"), self.scope)  # noqa: S102

    def assign_names(self, entry, tests):
        """Decides the names that could be either Python's or the candidate's, from the row alone."""
        if not entry:
            nodes = ast.walk(
                parse(tests[0]["source"].strip() if tests[0]["kind"] == "call" else tests[0]["source"])
            )
            called = [n.func.id for n in nodes if isinstance(n, ast.Call) and isinstance(n.func, ast.Name)]
            unknown = [
                name for name in called if name not in self.names and name not in (*COLLECTIONS, "isclose")
            ]
            # A task may ask for a function that has a built-in's name, such as `sum`.
            entry = (unknown or called or [None])[0]
        self.names.update({name: getattr(collections, name) for name in COLLECTIONS})
        self.names["isclose"] = __import__("math").isclose
        self.names.pop(entry, None)
        self.scope.pop(entry, None)

    def run_named_tests(self, before):
        """Calls what pytest or unittest would collect."""
        for name, value in list(self.scope.items()):
            if before.get(name) is value or isinstance(value, Handle):
                continue
            if isinstance(value, type) and value.__module__ == "test":
                for method in dir(value):
                    if method.startswith("test") and hasattr(value, "assertEqual"):
                        value(method).debug()
                    elif method.startswith("test") and name.startswith("Test"):
                        getattr(value(), method)()
            elif name.startswith("test") and needs_no_argument(value):
                result = value()
                if isinstance(result, types.CoroutineType):
                    __import__("asyncio").run(result)

    def execute(self, test, code):
        if self.setup:
            setup, self.setup = self.setup, None
            exec(setup, self.scope)  # noqa: S102
        before = dict(self.scope)
        value = eval(code, self.scope)
        if test["kind"] == "script":
            self.run_named_tests(before)
            return {}
        if "args" in test:
            value = value(*json.loads(test["args"]))
        return {"output": json.dumps(plain(value), allow_nan=False)}

    def run(self, test, code, total):
        tally = self.scope["__tally__"] = Tally()
        outcome = {}
        try:
            outcome = self.execute(test, code)
        except (Exception, Broken, SystemExit) as error:  # noqa: BLE001
            tally.error = tally.error or error
        if self.remote.broken:
            outcome = dict(self.remote.broken)
        elif tally.error:
            outcome = {"error": explain(tally.error, test["source"])}
        if "error" in outcome and total:
            outcome["share"] = min(tally.passed, total - 1) / total
        return outcome


def explain(error, source):
    """The error, with the last line of the test that it passed through."""
    line, trace = "", error.__traceback__
    while trace:
        if trace.tb_frame.f_code.co_filename == "test.py":
            line = "".join(source.split("\n")[trace.tb_lineno - 1 : trace.tb_lineno]).strip()
        trace = trace.tb_next
    if isinstance(error, AssertionError) and line:
        return f"failed: {line}"
    return f"{describe(error)}, in: {line}" if line else describe(error)


def run_on_input(job, text, private):
    streams = scratch_file(text), scratch_file(), scratch_file()

    def run():
        enter(job, *streams)
        return run_program(job)

    try:
        _, status = os.waitpid(fork(run, private), 0)
        output, complaint = (os.pread(fd, job["outputMb"] << 20, 0) for fd in streams[1:])
    finally:
        for fd in streams:
            os.close(fd)
    if len(output) >= job["outputMb"] << 20:
        return {"error": f"printed more than {job['outputMb']} MB"}
    if status:
        last = complaint[-300:].decode(errors="replace").strip().split("\n")[-1]
        return {"error": last or f"exit status {os.waitstatus_to_exitcode(status)}"}
    return {"output": output.decode(errors="replace")}


def harden():
    if sys.platform == "linux":
        import ctypes

        if ctypes.CDLL(None).prctl(PR_SET_DUMPABLE, 0, 0, 0, 0):
            raise OSError("could not shield the checker from the candidate")
    # The working folder is the candidate's to write to, so nothing may be imported from it.
    sys.path[:] = [path for path in sys.path if path]
    sys.argv[:] = ["solution.py"]
    if hasattr(sys, "set_int_max_str_digits"):
        sys.set_int_max_str_digits(0)


def main():
    harden()
    requests, results = os.dup(0), os.dup(1)
    for fd in (0, 1):
        os.dup2(os.open(os.devnull, os.O_RDWR), fd)

    def say(line):
        with open(results, "w", closefd=False) as stream:
            stream.write(line + "\n")

    # Exact reads: a buffer would take in the tests before the candidate is forked.
    with open(requests, "rb", buffering=0, closefd=False) as stream:
        size, text = int(stream.readline()), b""
        while len(text) < size:
            text += stream.read(size - len(text)) or sys.exit("the request was cut short")
        job = json.loads(text)
        remote = None if job["piped"] else Remote(job, [requests, results], lambda: say("started"))
        suite = json.loads(stream.readall())
    if remote is None:
        say("started")
        for test in suite["tests"]:
            say(json.dumps(run_on_input(job, test["source"], [requests, results])))
        return
    random.seed(0)
    try:
        checker = Checker(job, suite, remote)
    except Exception as error:  # noqa: BLE001
        say(json.dumps({"fault": f"the row's tests can't run: {describe(error)}"}))
        return
    for index, test in enumerate(checker.tests):
        outcome = checker.run(*test)
        if not remote.started and "error" in outcome:
            outcome = {"fault": f"the row's tests can't run: {outcome['error']}"}
        elif not remote.started and index == len(checker.tests) - 1:
            outcome = {"fault": "the row's tests never use the completion"}
        say(json.dumps(outcome))
