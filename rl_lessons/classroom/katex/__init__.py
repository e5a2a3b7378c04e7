r"""KaTeX's style sheet and fonts, so that the site and the slides show maths with no network.

sphinxcontrib-katex ships KaTeX's script but not these. They come from the npm package `katex`
0.16.22, which is the version of that script, under the MIT licence in LICENSE. Only the WOFF2 fonts
are kept, since every current browser reads them. To update, take VERSION from
`sphinxcontrib.katex.katex_version`, and run this in an empty folder:

    npm pack katex@VERSION && tar xzf katex-VERSION.tgz
    cp package/LICENSE FOLDER && cp package/dist/fonts/*.woff2 FOLDER/fonts
    sed -E 's/,url\([^)]*\.(woff|ttf)\) format\("[a-z]+"\)//g' package/dist/katex.min.css \
        > FOLDER/katex.min.css
"""

from pathlib import Path

FOLDER = Path(__file__).resolve().parent
