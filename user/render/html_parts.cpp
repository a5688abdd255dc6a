#include "render/html_parts.h"

#include <fmt/core.h>

#include "base/text.h"

namespace systoll {
namespace {

constexpr const char* kStyle = R"css(
:root { color-scheme: light dark; --paper: #fff; --ink: #1c2128; --faint: #5b6572; --rule: #dde1e6; }
@media screen and (prefers-color-scheme: dark) {
  :root { --paper: #14171c; --ink: #dfe3e8; --faint: #98a2af; --rule: #30363f; } }
/* The states of the account, as in top. No other series has their colours. */
.user { --hue: #2e9e57; } .kernel { --hue: #3580de; } .crossing { --hue: #a85fd6; }
.held { --hue: #e0503f; } .unknown { --hue: #d9ac1c; } .idle { --hue: #8a94a166; }
.library { --hue: #8cc79a; } .runtime { --hue: #8f9a1e; } .other { --hue: #8a94a1; }
.s0 { --hue: var(--faint); } .s1 { --hue: #12a3ad; } .s2 { --hue: #a8743f; } .s3 { --hue: #e27bb1; }
.grown { --hue: #f07f16; } .shrunk { --hue: #12a3ad; }
body { background: var(--paper); color: var(--ink); font: 15px/1.45 system-ui, sans-serif;
  max-width: 1180px; margin: 0 auto; padding: 16px 20px 48px; print-color-adjust: exact; }
h1 { font-size: 22px; overflow-wrap: anywhere; } h2 { font-size: 17px; margin: 28px 0 8px; }
p { margin: 6px 0; overflow-wrap: anywhere; } .faint { color: var(--faint); font-size: 13px; }
.lead { font-size: 17px; } .warning { border-left: 4px solid var(--ink); padding-left: 10px; margin: 12px 0; }
summary { cursor: pointer; padding: 5px 0; font-weight: 600; } details { border-top: 1px solid var(--rule); }
.scroll { overflow: auto; max-height: 560px; margin: 8px 0 14px; }
table { border-collapse: collapse; width: 100%; font-size: 13px; font-variant-numeric: tabular-nums; }
th, td { padding: 3px 7px; text-align: right; border-bottom: 1px solid var(--rule); white-space: nowrap; }
th { position: sticky; top: 0; background: var(--paper); }
th button { all: unset; cursor: pointer; } th button:focus-visible { outline: 2px solid var(--ink); }
th[aria-sort=descending] button::after { content: " \25BC"; }
th[aria-sort=ascending] button::after { content: " \25B2"; }
.text { text-align: left; white-space: normal; overflow-wrap: anywhere; min-width: 8em; }
.bar { display: flex; height: 11px; min-width: 9em; } .bar i, .key { background: var(--hue); }
.key { display: inline-block; width: 10px; height: 10px; margin: 0 4px 0 12px; }
.steps { margin: 12px 0; font-size: 13px; break-inside: avoid; } .steps p { margin: 2px 0; }
.steps p > span { display: inline-block; } .steps .bar { height: 16px; min-width: 0; gap: 1px; }
.charts { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(420px, 100%), 1fr)); gap: 12px 28px; }
figure { margin: 0; break-inside: avoid; } figcaption { font-size: 13px; overflow-wrap: anywhere; }
svg { width: 100%; } svg text { fill: var(--faint); font-size: 12px; } svg line { stroke: var(--rule); }
svg .curve { fill: var(--hue); fill-opacity: .12; stroke: var(--hue); stroke-width: 1.5; }
svg .stacked { fill-opacity: 1; stroke: none; } svg rect { fill: var(--faint); shape-rendering: crispEdges; }
.flames { max-height: 620px; overflow: hidden auto; }
/* Chromium takes minutes to print flex boxes that are nested this deep. */
.flames div { float: left; }
.flames b { display: block; font: 12px/17px system-ui, sans-serif; text-indent: 3px; white-space: nowrap; overflow: hidden;
  text-overflow: ellipsis; cursor: pointer; box-shadow: inset -1px -1px var(--paper); }
.flames b, i.pale { background: color-mix(in srgb, var(--hue) 50%, var(--paper)); }
.flames .wide { width: 100% !important; } .flames :has(> .wide) > div:not(.wide) { display: none; }
@media print { body { zoom: .6; max-width: none; } h2 { break-after: avoid; } .scroll, .flames { max-height: none; } }
)css";

constexpr const char* kScript = R"js(
for (const heading of document.querySelectorAll("th")) heading.addEventListener("click", () => {
  const text = heading.classList.contains("text"), before = heading.ariaSort;
  const descending = before ? before === "ascending" : !text;
  for (const other of heading.parentNode.cells) other.ariaSort = null;
  heading.ariaSort = descending ? "descending" : "ascending";
  const body = heading.closest("table").tBodies[0], cell = row => row.cells[heading.cellIndex];
  const order = (a, b) => text ? cell(a).textContent.localeCompare(cell(b).textContent)
                               : cell(a).dataset.order - cell(b).dataset.order;
  body.append(...[...body.rows].sort((a, b) => descending ? order(b, a) : order(a, b)));
});
document.querySelector(".flames")?.addEventListener("click", event => {
  for (const box of document.querySelectorAll(".wide")) box.classList.remove("wide");
  for (let box = event.target.closest("div"); box !== event.currentTarget; box = box.parentNode) box.classList.add("wide");
});
)js";

}  // namespace

std::string escape_html(std::string_view text) {
    std::string html;
    for (const char c : printable(text)) {
        if (std::string_view("<>&\"'").find(c) == std::string_view::npos) {
            html += c;
        } else {
            html += fmt::format("&#{};", static_cast<int>(c));
        }
    }
    return html;
}

std::string html_page(const std::string& title, const std::string& body_html) {
    return fmt::format(R"(<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<link rel="icon" href="data:,"><title>{0}</title><style>{1}</style></head>
<body><h1>{0}</h1>
{2}<script>{3}</script></body></html>
)",
                       escape_html(title), kStyle, body_html, kScript);
}

std::string html_paragraph(const std::string& text, const char* style_class) {
    return fmt::format("<p class=\"{}\">{}</p>\n", style_class, escape_html(text));
}

std::string html_section(const std::string& title, const std::string& body_html) {
    return body_html.empty() ? "" : fmt::format("<h2>{}</h2>\n{}\n", escape_html(title), body_html);
}

std::string html_folded(const std::string& title, const std::string& body_html) {
    return body_html.empty() ? ""
                             : fmt::format("<details><summary>{}</summary>\n{}</details>\n",
                                           escape_html(title), body_html);
}

HtmlCell text_cell(const std::string& text) {
    return {escape_html(text)};
}

void HtmlTable::add_column(std::string_view heading, std::string_view help, bool is_text) {
    head_ +=
        fmt::format(R"(<th{} title="{}"><button>{}</button></th>)",
                    is_text ? R"( class="text")" : "", escape_html(help), escape_html(heading));
}

void HtmlTable::add_row(const std::vector<HtmlCell>& cells) {
    body_ += "<tr>";
    for (const HtmlCell& cell : cells) {
        body_ += cell.order ? fmt::format(R"(<td data-order="{}">{}</td>)", *cell.order, cell.html)
                            : fmt::format(R"(<td class="text">{}</td>)", cell.html);
    }
    body_ += "</tr>\n";
}

std::string HtmlTable::render() const {
    if (body_.empty()) return {};
    return fmt::format(
        "<div "
        "class=\"scroll\"><table><thead><tr>{}</tr></thead><tbody>\n{}</tbody></table></div>\n",
        head_, body_);
}

}  // namespace systoll
