import subprocess
import sys

import pytest

from sota_bench.source.outline import LONGEST, outline

#: By ending, a file and its functions as `first-last owner.name`.
FILES = {
    "py": (
        'class A:\n  @get(\n    "/"\n  )\n  async def show(self):\n    s = """\ndef no():\n"""\n',
        ["2-8 A.show"],
    ),
    "go": (
        "package a\nfunc (s *A[T]) show() {\n\tgo func() {\n\t}()\n}\n"
        "var list = with(func(w W) {\n})\n",
        ["2-5 A.show", "6-7 .list"],
    ),
    "java": (
        "class A {\n  A() {}\n  abstract void no();\n  @Get\n  Map<K, V>\n  show(int a)\n  {\n"
        "    each(b -> b);\n  }\n}\n",
        ["2-2 A.A", "4-9 A.show"],
    ),
    "js": (
        "function add(app) {\n  app.get('/a',\n    (q) => {\n      q.map((b) => b)\n    })\n}\n"
        "exports.show = function () {}\nconst all = {\n  list: () => {\n  },\n}\n",
        ["1-6 .add", "2-5 add.get '/a'", "7-7 .show", "9-10 .list"],
    ),
    "ts": (
        "class A {\n  @Get()\n  @Roles(a)\n  async show(\n    id: string,\n  ): Promise<void> {}\n"
        "  list = () => {}\n}\nexport const edit = <T>(a: T) => {\n}\n",
        ["2-6 A.show", "7-7 A.list", "9-10 .edit"],
    ),
    "tsx": ("export default function Page() {\n  return <a onClick={() => b} />\n}", ["1-3 .Page"]),
    "php": (
        "<p>\n<?php\nclass A {\n  #[Route]\n  function show() {\n  }\n}\n"
        "Route::get('/a', function () {\n});\n",
        ["4-6 A.show", "8-9 .get '/a'"],
    ),
    "rb": (
        "class A\n  def self.show?\n    each { |a| a }\n  end\n  get '/a' do\n    b\n  end\nend",
        ["2-4 A.show?", "5-7 A.get '/a'"],
    ),
    "c": ("int no(void);\nstatic char *\nshow(int (*f)(int))\n{\n}\n", ["2-5 .show"]),
    "cpp": (
        "template <class T>\nT& A<T>::show() const {\n}\nclass B {\n  ~B() {}\n};\n",
        ["1-3 A.show", "5-5 B.~B"],
    ),
    "cs": (
        'app.MapGet("/a", () =>\n  b);\nclass A {\n  [HttpGet]\n  Task<int> Show() => 1;\n}\n',
        ['1-2 .MapGet "/a"', "4-5 A.Show"],
    ),
    "rs": (
        'impl<T> View for A<T> {\n  #[get("/")]\n  pub async fn show() {\n    b(|c| c)\n  }\n}\n',
        ["2-5 A.show"],
    ),
    "rego": ("allow {\n  input.admin\n}\n", []),
}


@pytest.mark.parametrize("ending", FILES)
@pytest.mark.parametrize(("mark", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
def test_functions_are_found_with_their_decorators_and_owners(ending, mark, newline):
    text, expected = FILES[ending]
    found = outline(f"a.{ending}", mark + text.replace("\n", newline)).functions
    assert [f"{f.first}-{f.last} {f.owner}.{f.name}" for f in found] == expected


def test_a_syntax_error_costs_only_its_own_function():
    code = outline("a.py", "def a(:\n    b(\ud800\n\n\nx = 1)\ndef show():\n    c()\n")
    assert code.function_at(7)[:3] == (6, 7, "show")


@pytest.mark.parametrize(
    ("ending", "text"),
    [
        ("py", "x = 1\n\n@route(\n    '/a',\n)\ndef show(\n    a,\n):\n    HERE\n\n    b()\n|\ny"),
        ("py", "def long():\n    a()\n    if a:\n        HERE\n|" + "    b()\n" * LONGEST),
        ("go", "var a = 1\n\nfunc Show() {\n\tq := `\nSELECT\n`\n\tHERE\n}\n|func Next() {\n}\n"),
        ("js", "function add() {\n\n  app.get('/', q => {\n    HERE\n  })\n|  b()\n}\n"),
        ("php", "<?php\n\nif ($mode) {\n    HERE;\n} else {\n    b();\n}\n|c();\n"),
        ("rego", "package a\n\nallow {\n  HERE\n}\n|\ndeny {\n  b\n}\n"),
        ("html", "<body>\n  <hr>\n  {% if a %}\n    HERE\n  {% endif %}\n|" + "  <hr>\n" * 30),
    ],
)
def test_a_line_is_widened_to_its_function_or_block(ending, text):
    """Each starts on line 3, and ends before the bar."""
    line, last = (text.partition(mark)[0].count("\n") for mark in ("HERE", "|"))
    assert outline(f"a.{ending}", text.replace("|", "")).around(line + 1)[:2] == (3, last)


def test_comments_and_strings_are_told_from_code():
    code = outline(
        "a.py", 'import a\ndef show():\n    """\n    show\n    """\n    b("show")  # show'
    )
    assert (code.statements, code.uses("show")) == ([2, 6], [2])
    assert outline("a.c", "#include <a>\n#define B 1\n/*\nc\n*/\n").statements == [2]


def test_without_a_parser_a_name_stands_for_its_function():
    code = outline("a.kt", "// show\nfun showAll() {}\nfun show() {}\n")
    assert [each.line for each in code.named("show")] == [3]


def test_a_parser_is_loaded_only_for_its_language():
    program = """
import sys
from sota_bench.source.outline import outline
for path in ("a.html", "a.go"):
    outline(path, "a").functions
    print(sorted({name.split(".")[0] for name in sys.modules if "tree_sitter" in name}))
"""
    printed = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert printed.splitlines() == ["[]", "['tree_sitter', 'tree_sitter_go']"]
