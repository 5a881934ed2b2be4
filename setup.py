from pathlib import Path

from setuptools import find_packages, setup

setup(
    name="kgc_pyg",
    version="0.1.0",
    description="Knowledge graph completion for PyTorch Geometric: OpticE and ReadE",
    long_description=Path(__file__).with_name("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="MIT",
    python_requires=">=3.11",
    packages=find_packages(include=["kgc_pyg", "kgc_pyg.*"]),
    package_data={"kgc_pyg": ["py.typed", "training/recipes/*.toml"]},
    install_requires=[
        "torch>=2.11",
        "torch-geometric>=2.8",
        "filelock",
        "numpy",
        "pandas>=2.2",
        "platformdirs",
        "pooch>=1.8",
        "psutil",
        "pyarrow>=16",
        "rich",
        "safetensors",
        "tqdm",
        "typer>=0.16",
    ],
    extras_require={
        "sparse": ["torch-scatter", "torch-sparse"],
        "ogb": ["ogb>=1.3.6"],
        "plot": ["matplotlib"],
        "rdf": ["pyoxigraph>=0.4"],
        "tune": ["optuna>=4"],
        "dev": [
            "hypothesis",
            "matplotlib",
            "mypy",
            "ogb>=1.3.6",
            "optuna>=4",
            "pykeen",
            "pyoxigraph>=0.4",
            "pytest",
            "ruff",
        ],
    },
    entry_points={"console_scripts": ["kgc-pyg = kgc_pyg.cli:main"]},
)
