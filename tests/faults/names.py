"""Host names that a test points at loopback addresses, for the commands that it starts."""

_SITECUSTOMIZE = """
import pathlib, socket

def getaddrinfo(host, *more, real=socket.getaddrinfo, **options):
    if str(host).endswith(".test"):
        file = pathlib.Path(__file__).with_name(host)
        if not file.exists():
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        host = file.read_text()
    return real(host, *more, **options)

socket.getaddrinfo = getaddrinfo
"""


class Names:
    """Every name that ends in `.test` is looked up in the folder."""

    def __init__(self, folder, monkeypatch):
        self._folder = folder
        (folder / "sitecustomize.py").write_text(_SITECUSTOMIZE)
        monkeypatch.setenv("PYTHONPATH", str(folder))

    def point(self, name, address):
        (self._folder / "next").write_text(address)
        (self._folder / "next").replace(self._folder / name)

    def forget(self, name):
        (self._folder / name).unlink()
