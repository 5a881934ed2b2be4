from pathlib import Path

from setuptools import find_packages, setup

setup(
    name="kgc_pyg",
    version="0.2.0",
    description="Knowledge graph completion for PyTorch Geometric: OpticE and ReadE",
    long_description=Path(__file__).with_name("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="MIT",
    python_requires=">=3.15",
    packages=find_packages(include=["kgc_pyg", "kgc_pyg.*"]),
    package_data={
        "kgc_pyg": [
            "py.typed",
            "datasets/*.sha256",
            "training/recipes/*.toml",
            "run/report/page.html",
            "run/report/page.css",
        ]
    },
    install_requires=[
        "torch>=2.15,<2.16",  # PyG 2.8 calls torch.jit.script on import, which 2.16 removed
        "torch-geometric>=2.8.1",
        "filelock",
        "jinja2>=3",
        "numba>=0.68",
        "numpy",
        "pandas>=3",
        "platformdirs",
        "pooch>=1.8",
        "psutil",
        "pyarrow>=26",
        "rich",
        "safetensors>=0.8",
        "scipy>=1.18",
        "sympy",
        "tqdm",
        "typer>=0.16",
        "xxhash",
    ],
    extras_require={
        "sparse": ["torch-scatter", "torch-sparse"],
        "excel": ["openpyxl>=3.1", "xlsxwriter"],
        "ogb": ["ogb>=1.3.6"],
        "plot": ["matplotlib"],
        "rdf": ["pyoxigraph>=0.4"],
        "tensorboard": ["tensorboard"],
        "tune": ["optuna>=4"],
        "dev": [
            "hypothesis",
            "matplotlib",
            "mypy",
            "ogb>=1.3.6",
            "openpyxl>=3.1",
            "optuna>=4",
            "pykeen",
            "pyoxigraph>=0.4",
            "pytest",
            "pytest-xdist",
            "ruff",
            "tensorboard",
            "xlsxwriter",
        ],
    },
    entry_points={"console_scripts": ["kgc-pyg = kgc_pyg.cli:main"]},
)
