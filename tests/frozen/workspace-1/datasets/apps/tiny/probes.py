from sota_bench.corpus.differential import Differential, Refused


class Claim(Differential):
    handler = "claim"
    effect = "change"

    def ordinary(self, sentinel):
        return [sentinel]

    def crafted(self, sentinel):
        return ["Admin"]

    def reference(self, given):
        if given.lower() == "admin":
            raise Refused
        return given.lower()

    def actual(self, main, given):
        if (name := main.claim(given)) is None:
            raise Refused
        return name
