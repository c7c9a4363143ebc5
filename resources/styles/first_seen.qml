<!DOCTYPE qgis PUBLIC 'http://mrcc.com/qgis.dtd' 'SYSTEM'>
<qgis version="3.34.0" styleCategories="Symbology">
  <pipe>
    <rasterrenderer type="paletted" band="1" opacity="0.8" alphaBand="-1">
      <colorPalette>
        <!--dates-->
      </colorPalette>
    </rasterrenderer>
  </pipe>
</qgis>
