"""A small shop to work on, and the keys that the panes take."""

import subprocess

F2, F3, F4, F6 = "\x1bOQ", "\x1bOR", "\x1bOS", "\x1b[17~"
F8, F9, F12, SHIFT_F12, ALT_LEFT = "\x1b[19~", "\x1b[20~", "\x1b[24~", "\x1b[24;2~", "\x1b[1;3D"
LEFT, RIGHT, END, PAGE_DOWN, SHIFT_DOWN = "\x1b[D", "\x1b[C", "\x1b[F", "\x1b[6~", "\x1b[1;2B"

CART = '''\
"""A customer's cart."""

from dataclasses import dataclass

FREE_SHIPPING_FROM = 5000  # cents


@dataclass
class Item:
    name: str
    price: int
    count: int = 1


def total(items):
    """The price of a cart, in cents."""
    return sum(item.price for item in items)


def shipping(items):
    return 0 if total(items) > FREE_SHIPPING_FROM else 490
'''
CHECKS = """\
import unittest

from shop.cart import Item, shipping, total


class Cart(unittest.TestCase):
    def test_two_of_a_thing(self):
        self.assertEqual(total([Item("tea", 250, 2)]), 500)

    def test_free_shipping(self):
        self.assertEqual(shipping([Item("pot", 5000)]), 0)
"""
FIX = {
    "file_path": "shop/cart.py",
    "old_string": "sum(item.price for",
    "new_string": "sum(item.price * item.count for",
}
FIXED = CART.replace(FIX["old_string"], FIX["new_string"])


def write(project, files):
    for name, text in files.items():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(text)


def git(project, *arguments):
    identity = ("-c", "user.name=Test", "-c", "user.email=test@example.invalid")
    return subprocess.run(["git", *identity, *arguments], cwd=project, check=True, capture_output=True).stdout


def make_shop(project, more=None):
    write(
        project,
        {
            ".gitignore": "build/\n*.pyc\n",
            "README.md": "# Shop\n",
            "build/out.txt": "",
            "shop/__init__.py": "",
            "shop/cart.py": CART,
            "shop/stock.py": "STOCK = {}\n",
            "tests/test_cart.py": CHECKS,
            **(more or {}),
        },
    )
    git(project, "init", "--initial-branch=main")
    git(project, "config", "user.name", "Test")
    git(project, "config", "user.email", "test@example.invalid")
    git(project, "add", ".")
    git(project, "commit", "-m", "Open the shop")
