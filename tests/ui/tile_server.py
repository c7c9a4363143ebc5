"""Serves rasters as XYZ tiles and as WMS on loopback. Under /broken, every other column fails."""

import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlparse

from osgeo import gdal

HALF_WORLD = 20037508.342789244
LAYER = """<Layer><Name>{0}</Name><Title>{0}</Title><SRS>EPSG:32631</SRS>
<LatLonBoundingBox minx="2" miny="47.9" maxx="2.2" maxy="48"/>
<BoundingBox SRS="EPSG:32631" minx="431000" miny="5311488" maxx="431512" maxy="5312000"/></Layer>"""
CAPABILITIES = """<WMT_MS_Capabilities version="1.1.1" xmlns:xlink="http://www.w3.org/1999/xlink">
<Service><Name>OGC:WMS</Name></Service><Capability><Request><GetMap><Format>image/png</Format>
<DCPType><HTTP><Get><OnlineResource xlink:href="http://{}/wms?"/></Get></HTTP></DCPType></GetMap>
</Request><Layer><Title>All</Title>{}</Layer></Capability></WMT_MS_Capabilities>"""


def picture(date, crs, bounds, width, height):
    options = {"dstSRS": crs, "outputBounds": bounds, "width": width, "height": height}
    warped = gdal.Warp(
        "", sys.argv[1 + int(date)], format="MEM", dstAlpha=True, resampleAlg="bilinear", **options
    )
    gdal.Translate("/vsimem/out.png", warped, creationOptions=["ZLEVEL=1"])
    file = gdal.VSIFOpenL("/vsimem/out.png", "rb")
    content = gdal.VSIFReadL(1, gdal.VSIStatL("/vsimem/out.png").size, file)
    gdal.VSIFCloseL(file)
    return content


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        address = urlparse(self.path)
        query = {key.upper(): value for key, value in parse_qsl(address.query)}
        kind = "image/png"
        if query.get("REQUEST") == "GetCapabilities":
            kind = "text/xml"
            body = CAPABILITIES.format(
                self.headers["Host"], LAYER.format(0) + LAYER.format(1)
            ).encode()
        elif query:
            bounds = list(map(float, query["BBOX"].split(",")))
            body = picture(
                query["LAYERS"], query["SRS"], bounds, int(query["WIDTH"]), int(query["HEIGHT"])
            )
        else:
            date, zoom, x, y = map(int, address.path.removesuffix(".png").split("/")[-4:])
            if "broken" in address.path and x % 2:
                self.send_error(404)
                return
            side = 2 * HALF_WORLD / 2**zoom
            west, north = x * side - HALF_WORLD, HALF_WORLD - y * side
            body = picture(date, "EPSG:3857", [west, north - side, west + side, north], 256, 256)
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    gdal.UseExceptions()
    server = HTTPServer(("127.0.0.1", 0), Handler)
    print(server.server_port, flush=True)
    server.serve_forever()
