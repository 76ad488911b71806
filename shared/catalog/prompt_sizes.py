"""The traits that say how many tokens a prompt can be, for each family of models.

The figures for images are from each maker's guide to vision, or from quotes of it, with a margin.
Recorded traffic agrees with them.
"""

from shared.catalog.traits import ImageRule, Rule

PROMPT_SIZES = (
    # Source: tiktoken 0.14.
    Rule(r"(^|[/.:])((chat)?gpt-(4o|4\.[15]|5(?!\d)|oss)|o[134]($|[-:]))", encoding="o200k_base"),
    Rule(r"(^|[/.:])(gpt-(4($|-)|3\.?5)|text-embedding-(3|ada-002))", encoding="cl100k_base"),
    # OpenAI has not named the tokenizer of GPT-6. Users report that its counts equal GPT-5's.
    Rule(r"(^|[/.:])gpt-6(?!\d)", encoding="o200k_base", encoding_margin_percent=30),
    #
    # Any of OpenAI's models: up to 2.46 tokens for a patch, or four tiles of a thin image at 765 tokens.
    Rule(r"gpt-|(^|/)o\d", images=ImageRule(800, 32, 2.5, max_tokens=36_100, page_tokens=4000)),
    # Those since GPT-5.2 count 1.2 tokens for each of up to 30,000 patches.
    Rule(r"gpt-(5\.[2-9]|6)", images=ImageRule(20, 32, 1.5, max_tokens=36_100, page_tokens=4000)),
    # These count tiles of 512 pixels. An image has at most eight, which are 1,445 tokens.
    Rule(
        r"(gpt-(4o|4\.1|5|5\.1)|(^|/)o[13])($|-20)",
        images=ImageRule(800, 32, 1, max_tokens=1700, page_tokens=4000),
    ),
    # It charges GPT-4o's price for an image, so at its own low rate it counts 33 times the tokens.
    Rule("4o-mini", images=ImageRule(26_000, 32, 34, max_tokens=50_000, page_tokens=50_000)),
    #
    # Claude counts a token for each patch: up to 4,784 since version 4.7, and about 1,600 before.
    Rule("claude", images=ImageRule(50, 28, 1.1, max_tokens=5000, page_tokens=5000)),
    Rule(
        r"claude-(3|(haiku|sonnet|opus)-4($|[.-][0-6]))",
        images=ImageRule(50, 28, 1.1, max_tokens=1800, page_tokens=2500),
    ),
    #
    # Whatever its size, an image is 1,120 tokens by default and 2,240 at most. A page is 1,120 at most.
    Rule(r"gemini-[34]", images=ImageRule(2250, 32, 0, max_tokens=2250, page_tokens=1200)),
    #
    # xAI adds a system prompt of its own, and so do Mistral's chat templates.
    Rule("grok|stral", template_tokens=1500),
)
