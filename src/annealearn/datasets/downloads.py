"""Data sets that are fetched by name and then kept in the user's cache."""

from pathlib import Path

_FILES = [
    "train-images-idx3-ubyte.gz",
    "train-labels-idx1-ubyte.gz",
    "t10k-images-idx3-ubyte.gz",
    "t10k-labels-idx1-ubyte.gz",
]
# MNIST: LeCun, Cortes and Burges. Fashion-MNIST: Xiao, Rasul and Vollgraf, Zalando Research.
SOURCES = {
    "mnist": (
        "https://ossci-datasets.s3.amazonaws.com/mnist/",
        "f68b3c2dcbeaaa9fbdd348bbdeb94873 d53e105ee54ea40749a09fcbcd1e9432 "
        "9fb629c4189551a2d022fa330f9573f3 ec29112dd5afa0611ce80d1b7f02629c",
    ),
    "fashion-mnist": (
        "https://raw.githubusercontent.com/zalandoresearch/fashion-mnist/master/data/fashion/",
        "8d4fb7e6c68d591d4c3dfef9ec88bf0d 25c81989df183df01b3e8a0aad5dffbe "
        "bef4ecab320f06d8554ea6380940ec79 bb300cfdad3c16e7a12a480ee83cd310",
    ),
}


def cache_folder(name: str) -> Path:
    import pooch

    return Path(pooch.os_cache("annealearn")) / name


def is_downloaded(name: str) -> bool:
    return all((cache_folder(name) / file).exists() for file in _FILES)


def download(name: str) -> Path:
    """The folder of the data set's IDX files, fetching those that it lacks."""
    import pooch

    url, checksums = SOURCES[name]
    try:
        for file, checksum in zip(_FILES, checksums.split(), strict=True):
            pooch.retrieve(url + file, f"md5:{checksum}", file, cache_folder(name))
    except OSError as error:
        raise OSError(
            f"could not download {name} ({type(error).__name__}). Offline, pass a folder that holds "
            f"its IDX files ({_FILES[0]} and the other three) in place of the name"
        ) from error
    return cache_folder(name)
