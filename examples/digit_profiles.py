"""Draw what a 16-level model has learned about each digit.

python examples/digit_profiles.py PICTURE [FOLDER OF MNIST FILES]
"""

import argparse
import math

from digits import read_mnist, small_digits

import tallybayes as tb


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("picture", help="the file to write")
    parser.add_argument("folder", nargs="?", help="a folder of MNIST files")
    options = parser.parse_args()
    X, _, y, _ = read_mnist(options.folder) if options.folder else small_digits()
    side = math.isqrt(X.shape[1])
    ax = tb.plot.class_profiles(tb.CategoricalNB(levels=16).fit(X, y), shape=(side, side))
    ax.figure.savefig(options.picture, dpi=90)


if __name__ == "__main__":
    main()
