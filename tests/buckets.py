"""A bucket in memory. Like a real one it has no folders, and cannot rename, append or lock."""

from fsspec.spec import AbstractBufferedFile, AbstractFileSystem


class Bucket(AbstractFileSystem):
    protocol = ("gs", "s3")
    cachable = False
    objects: dict[str, bytes] = {}

    def ls(self, path, detail=True, **_):
        path = self._strip_protocol(path)
        if (entries := self.dircache.get(path)) is None:  # As the real drivers do by default.
            found = {}
            for key, data in list(self.objects.items()):
                if key.startswith(prefix := f"{path}/".lstrip("/")) or key == path:
                    name = key if key == path else prefix + key[len(prefix) :].partition("/")[0]
                    kind = "file" if name == key else "directory"
                    found[name] = {"name": name, "type": kind, "size": len(data) * (name == key)}
            self.dircache[path] = entries = list(found.values())
        if not entries:
            raise FileNotFoundError(path)
        return entries if detail else [entry["name"] for entry in entries]

    def _open(self, path, mode="rb", **options):
        assert mode in ("rb", "wb")
        return _Object(self, path, mode)

    def _rm(self, path):
        self.objects.pop(self._strip_protocol(path), None)

    def mv(self, *_, **__):
        raise AssertionError("A bucket cannot rename.")

    def mkdir(self, *_, **__):
        raise AssertionError("A real driver would make a new bucket.")

    makedirs = mkdir


class _Object(AbstractBufferedFile):
    def _initiate_upload(self):
        self.chunks = []

    def _upload_chunk(self, final=False):
        self.chunks.append(self.buffer.getvalue())
        if final:
            self.fs.objects[self.path] = b"".join(self.chunks)

    def _fetch_range(self, start, end):
        return self.fs.objects[self.path][start:end]
